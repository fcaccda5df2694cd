import sys

import pandas as pd
import pytest
import torch
from bs4 import BeautifulSoup

import torch_nary as tn
from torch_nary.cli import main
from torch_nary.report import render_report, write_report
from torch_nary.report.charts import t_sne


def test_the_page_has_the_models_figures(predictor, tmp_path, monkeypatch):
    predictor.save(tmp_path)
    monkeypatch.setattr(sys, "argv", ["torch-nary", "report", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        main()
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    rows = {row.td.text: [td.text for td in row("td")] for row in page("tr") if row.td}
    metrics = predictor.evaluate()
    assert rows["this model"][2] == f"{metrics['mrr']:.3f}"
    assert rows["counting alone"][2] == f"{metrics.baseline['mrr']:.3f}"
    assert rows["cast/film"][3] == f"{metrics.by['role']['cast/film']['hits@1']:.3f}"
    loss, _, calibration = page.select(".chart")
    assert tuple(len(chart.select("#points use")) for chart in (loss, calibration)) == (
        len(predictor.record["history"]),
        10,
    )
    assert len(page.select(".map circle")) == predictor.train.num_entities
    assert rows["film"][2] == f"right in {metrics.columns['film']['right']:.0%}"
    assert page.li.text.startswith("Rows with the same film have the same director")
    assert all(" of the " in table.text for table in page.select(".answers"))
    assert not page.select("script, link, [src], [href]")


@pytest.mark.parametrize("test", [0, 0.2])
def test_labels_stay_text(test):
    evil = '</title></svg><img src="x">{{ 7 * 7 }}'
    frame = pd.DataFrame(
        {f"{evil}{c}": [f"{evil}{i % n}" for i in range(12)] for c, n in enumerate((3, 4))}
    )
    parts = tn.read(frame, relation=evil).split(test=test)
    predictor = tn.fit(*parts, model="distmult", epochs=1, progress=False)
    page = BeautifulSoup(render_report(predictor), "html.parser")
    assert not page("img")
    assert (
        evil in page.h1.text and evil in page.h3.text and evil in page.select(".map circle")[0].text
    )


def test_no_other_file_is_replaced(predictor, write):
    with pytest.raises(tn.InputError, match=r"\.html"):
        write_report(predictor, write("table.csv", "mine"))


def test_the_map_keeps_clusters_together():
    cluster = torch.arange(90) % 6
    plane = torch.tensor(t_sne((torch.randn(6, 20)[cluster] + 0.3 * torch.randn(90, 20)).numpy()))
    nearest = torch.cdist(plane, plane).topk(6, largest=False).indices
    assert (cluster[nearest] == cluster[:, None]).all()


def test_calibration_counts_the_first_answers_that_are_right(predictor):
    said, right = predictor.calibration().T
    assert right.mean() == pytest.approx(predictor.evaluate()["hits@1"], abs=0.01)
    assert list(said) == sorted(said)
