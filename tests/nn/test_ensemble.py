import pytest
import torch
from helpers import ENCODERS, HEADS, as_facts, random_kb
from torch.testing import assert_close

import torch_nary as tn


@pytest.mark.parametrize(
    "heads", [("slot-mixer", "distmult"), ("triplere", "m-transh", "distmult")]
)
def test_an_ensemble_scores_the_mean_of_its_members(heads):
    kb = random_kb()
    members = [tn.Model(ENCODERS["graph"](kb, 6), HEADS[head](kb, 6)) for head in heads]
    entity, whole = torch.tensor(kb.entity), as_facts(kb)
    facts, visible = whole.open(torch.arange(len(entity)))

    def scores(model):
        x = model.vectors(kb.to_hetero_data)
        return model.head(x[entity[visible]], facts, x), model.head.score(x[entity], whole)

    each = zip(*map(scores, members), strict=True)
    assert_close(scores(tn.nn.Ensemble(members)), [torch.stack(own).mean(0) for own in each])


def test_members_are_trained_as_they_would_be_alone(cast):
    def member():
        torch.manual_seed(0)
        return tn.Model(ENCODERS["lookup"](cast[0], 8), HEADS["distmult"](cast[0], 8))

    ensemble, alone = tn.nn.Ensemble([member(), member()]), member()
    for model in (ensemble, alone):
        tn.fit(*cast, model=model, epochs=1, progress=False)
    first, second = (m.encoder.weight for m in ensemble.members)
    assert torch.equal(first, alone.encoder.weight)
    assert not torch.equal(second, first)
