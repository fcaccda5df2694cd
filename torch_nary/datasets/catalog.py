"""The benchmarks, and where their makers publish them."""

from typing import NamedTuple

HOST = "https://raw.githubusercontent.com"

_RAM = "liuyuaa/RAM/fb4de01ef1a8d26ce372e9c73b932b9928b6876b/data"
_HYPE = "ServiceNow/HypE/2fecf70ecc312ded4cc3f2539e34b41436a2a5a0/data"
_GETD = "liuyuaa/GETD/cd81d1c4a3de810c8ff2d4fed600fcd34cd1bc6c/Nary%20code/data"
_STARE = "migalkin/StarE/f40a5ee082d61851477e9870c21e991c7d91deb3/data/clean"
_CODEX = "tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples"
_OPENKE = "thunlp/OpenKE/64c4ec8157abfc39112772e9825a349091da45f1/benchmarks"


class Benchmark(NamedTuple):
    """A layout, a folder under ``HOST``, and whether that folder holds OpenKE's id files."""

    layout: str
    folder: str
    openke: bool = False


BENCHMARKS = {
    "jf17k": Benchmark("tuples", f"{_RAM}/JF17K"),
    "fb-auto": Benchmark("tuples", f"{_RAM}/FB-AUTO"),
    "m-fb15k": Benchmark("tuples", f"{_HYPE}/M-FB15K"),
    "jf17k-3": Benchmark("tuples", f"{_GETD}/JF17K-3"),
    "wikipeople-3": Benchmark("tuples", f"{_GETD}/WikiPeople-3"),
    "wd50k": Benchmark("statements", f"{_STARE}/wd50k/statements"),
    "wd50k-100": Benchmark("statements", f"{_STARE}/wd50k_100/statements"),
    "codex-m": Benchmark("statements", f"{_CODEX}/codex-m"),
    "fb15k": Benchmark("statements", f"{_RAM}/FB15k"),
    "fb15k-237": Benchmark("statements", f"{_OPENKE}/FB15K237", openke=True),
    "wn18rr": Benchmark("statements", f"{_OPENKE}/WN18RR", openke=True),
}


class Graph(NamedTuple):
    """An archive's name under ``OGB_HOST``, and the name of its split."""

    archive: str
    split: str


OGB_HOST = "http://snap.stanford.edu/ogb/data/linkproppred"
OGB = {"ogbl-wikikg2": Graph("wikikg-v2", "time"), "ogbl-biokg": Graph("biokg", "random")}
