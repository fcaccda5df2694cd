import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary.data import SPLITS
from torch_nary.datasets import BENCHMARKS, catalog, download

PUBLISHED = {
    "jf17k": (61104, 15275, 24568, 28645, 322),
    "fb-auto": (6778, 2255, 2180, 3388, 8),
    "m-fb15k": (415375, 39348, 38797, 10314, 71),
    "jf17k-3": (27635, 3454, 3455, 11541, 104),
    "wikipeople-3": (20656, 2582, 2582, 12270, 66),
    "wd50k": (166435, 23913, 46159, 47155, 531),
    "wd50k-100": (22738, 3279, 5297, 18791, 278),
    "codex-m": (185584, 10310, 10311, 17050, 51),
    "fb15k": (483142, 50000, 59071, 14951, 1345),
    "fb15k-237": (272115, 17535, 20466, 14541, 237),
    "wn18rr": (86835, 3034, 3134, 40943, 11),
    "icews14": (72826, 8941, 8963, 7128 + 365, 230 + 1),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_benchmarks_have_their_published_counts(benchmarks, name):
    train, valid, test = tn.datasets.load(name)
    words = train.vocabulary
    properties = {*words.relations, *(role.name for role in words.roles if role.relation < 0)}
    assert (len(train), len(valid), len(test), train.num_entities, len(properties)) == PUBLISHED[
        name
    ]
    assert words is valid.vocabulary is test.vocabulary
    if not BENCHMARKS[name].first_day:  # Four columns of ids could be anything.
        assert tn.read(benchmarks / name / "valid.txt").vocabulary.layout == BENCHMARKS[name].layout


def test_checksums_are_the_files(benchmarks):
    listed = dict(line.split() for line in download.CHECKSUMS.read_text().splitlines())
    files = [f"{name}/{split}.txt" for name in BENCHMARKS for split in SPLITS]
    files += [f"inductive/{n}/{part}.txt" for n, b in catalog.INDUCTIVE.items() for part in b.files]
    assert listed == {f: hashlib.sha256((benchmarks / f).read_bytes()).hexdigest() for f in files}


@pytest.fixture
def publish(tmp_path, write, monkeypatch):
    """Serves a benchmark's files from this machine, to an empty cache."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(catalog, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(download.pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.delenv("TORCH_NARY_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield lambda name, file, text: write(
            f"site/{unquote(BENCHMARKS[name].folder)}/{file}", text
        )
        server.shutdown()


def test_a_download_is_checked_and_cached(publish, write, tmp_path, monkeypatch):
    digest = hashlib.sha256(b"r a b c").hexdigest()
    sums = write("sums.txt", "".join(f"jf17k-3/{split}.txt {digest}\n" for split in SPLITS))
    monkeypatch.setattr(download, "CHECKSUMS", sums)
    with pytest.raises(tn.InputError, match="404"):
        tn.datasets.load("jf17k-3")

    for split in SPLITS:
        publish("jf17k-3", f"{split}.txt", "r a b c" if split != "test" else "r a b x")
    with pytest.raises(tn.InputError, match="SHA256"):
        tn.datasets.load("jf17k-3")
    assert not list((tmp_path / "cache").rglob("*.txt"))

    publish("jf17k-3", "test.txt", "r a b c")
    assert tn.datasets.load("jf17k-3")[2].labels(0) == ("r", [("1", "a"), ("2", "b"), ("3", "c")])
    shutil.rmtree(tmp_path / "site")
    assert len(tn.datasets.load("JF17K-3")[0]) == 1


def test_id_files_are_written_out_with_labels_and_checked(publish, write, monkeypatch):
    digest = hashlib.sha256(b"cat\tis\tpet\n").hexdigest()
    sums = write("sums.txt", "".join(f"wn18rr/{split}.txt {digest}\n" for split in SPLITS))
    monkeypatch.setattr(download, "CHECKSUMS", sums)
    left = write("cache/wn18rr/download/train2id.txt", "of a download that was killed")
    publish("wn18rr", "entity2id.txt", "2\ncat\t1\npet\t0\n")
    publish("wn18rr", "relation2id.txt", "1\nis\t0\n")
    for split in SPLITS:
        publish("wn18rr", f"{split}2id.txt", "1\n1 0 0\n")
    for wrong in ("1\n0 1 0\n", "1\n1 7 0\n"):
        publish("wn18rr", "test2id.txt", wrong)
        with pytest.raises(tn.InputError, match=r"SHA256 hash of the triples in test2id\.txt"):
            tn.datasets.load("wn18rr")
    assert not left.parent.exists()
    publish("wn18rr", "test2id.txt", "1\n1 0 0\n")
    assert tn.datasets.load("wn18rr")[0].labels(0) == (
        "is",
        [("subject", "cat"), ("object", "pet")],
    )


def test_a_folder_of_tables_shares_one_relation(write):
    write("sales/train.csv", "who,what\nAna,tea\nBo,jam\n")
    write("sales/valid.csv", "what,who\ntea,Bo\n")
    train, valid, test = tn.datasets.load(write("sales/test.csv", "who,what\nCy,jam\n").parent)
    assert (train.num_relations, train.num_roles, train.num_entities) == (1, 2, 5)
    assert as_labels(valid) == {("sales", (("what", "tea"), ("who", "Bo"))): 1}
    assert test.vocabulary is train.vocabulary


def test_mistakes(write):
    with pytest.raises(tn.InputError, match="Did you mean 'jf17k'"):
        tn.datasets.load("jf17")
    with pytest.raises(tn.InputError, match="one file named valid"):
        tn.datasets.load(write("a/train.txt", "r a b").parent)
