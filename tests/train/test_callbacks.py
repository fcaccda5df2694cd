import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import torch_nary as tn

QUICK = {"model": "distmult", "dim": 8, "epochs": 6, "progress": False}


class Notes(tn.Callback):
    def __init__(self, last_epoch=None, last_step=None):
        self.events, self.last_epoch, self.last_step = [], last_epoch, last_step

    def on_stage(self, name, share):
        self.events.append(("stage", share))

    def on_step(self, done):
        self.events.append(("step", done))
        return len(self.of("step")) == self.last_step

    def on_epoch(self, record):
        self.events.append(("epoch", record))
        return record["epoch"] == self.last_epoch

    def on_end(self):
        self.events.append(("end", None))

    def of(self, kind):
        return [detail for name, detail in self.events if name == kind]


def test_every_epoch_is_reported_and_changes_nothing(cast, tmp_path):
    notes = Notes()
    told, plain = (
        tn.fit(*cast, callbacks=own, **QUICK) for own in ([notes, tn.TensorBoard(tmp_path)], [])
    )
    assert notes.of("epoch") == told.record["history"] and len(notes.of("epoch")) == 6
    assert (notes.events[0][0], notes.events[-1][0], notes.of("step")[-1]) == ("stage", "end", 1)
    assert told.evaluate() == plain.evaluate()
    logged = EventAccumulator(str(tmp_path)).Reload().Scalars("loss/training")
    assert [event.value for event in logged] == pytest.approx(
        [e["loss"] for e in notes.of("epoch")]
    )


def test_a_callback_stops_training(cast):
    assert len(tn.fit(*cast, callbacks=[Notes(last_epoch=2)], **QUICK).record["history"]) == 2
    tn.fit(*cast, callbacks=[notes := Notes(last_step=3)], **QUICK)
    assert len(notes.of("step")) == 3


@pytest.mark.parametrize("layout", ["table", "graph"])
def test_the_stages_of_a_fit_with_evidence_make_up_the_whole(cast, layout):
    train = cast[0].select(slice(80))
    options = {**QUICK, "model": "default", "callbacks": [notes := Notes(last_epoch=1)]}
    assert tn.fit(train if layout == "table" else train.star_to_clique(), **options).evidence
    assert sum(notes.of("stage")) == pytest.approx(1)
