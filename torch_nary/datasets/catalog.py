"""The benchmarks, and where their makers publish them."""

from typing import NamedTuple

HOST = "https://raw.githubusercontent.com"

_RAM = "liuyuaa/RAM/fb4de01ef1a8d26ce372e9c73b932b9928b6876b/data"
_HYPE = "ServiceNow/HypE/2fecf70ecc312ded4cc3f2539e34b41436a2a5a0/data"
_GETD = "liuyuaa/GETD/cd81d1c4a3de810c8ff2d4fed600fcd34cd1bc6c/Nary%20code/data"
_STARE = "migalkin/StarE/f40a5ee082d61851477e9870c21e991c7d91deb3/data/clean"
_CODEX = "tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples"
_TEMP = "JiapengWu/TeMP/53e90c1e337615cfaa91c2cbfb21e2ed53842104/interpolation"
_HYNT = "bdi-lab/HyNT/b78654a36cee43f31396ccdc0cb801275e42bec2/data"
_OPENKE = "thunlp/OpenKE/64c4ec8157abfc39112772e9825a349091da45f1/benchmarks"


class Benchmark(NamedTuple):
    """A layout, and a folder under ``HOST``.

    Attributes:
        openke: Whether that folder holds OpenKE's id files.
        values: Whether its papers take numbers and dates as values, and not as labels.
        first_day: The date of day 0, if each line ends in the number of a day.
    """

    layout: str
    folder: str
    openke: bool = False
    values: bool = False
    first_day: str = ""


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
    "icews14": Benchmark("statements", f"{_TEMP}/icews14", values=True, first_day="2014-01-01"),
    "hn-yg": Benchmark("statements", f"{_HYNT}/HN-YG", values=True),
}


class Inductive(NamedTuple):
    """A benchmark of new graphs: a layout, the path of each file under ``HOST``, and a protocol.

    Attributes:
        ranks_valid: Whether the new graph's valid facts are ranked with its test facts.
        only_new: Whether the training facts are part of the new graph, but their entities are not
            among the candidates.
        all_compete: Whether the training graph's entities are among them.
    """

    layout: str
    files: dict[str, str]
    ranks_valid: bool = False
    only_new: bool = False
    all_compete: bool = False


def _grail(folder: str) -> Inductive:
    folder = f"kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/{folder}"
    old = {name: f"{folder}/{name}.txt" for name in ("train", "valid")}
    return Inductive("statements", _files(f"{folder}_ind", "train") | old, ranks_valid=True)


def _files(folder: str, graph: str = "msg") -> dict[str, str]:
    names = {"train": "train", "msg": graph, "new-valid": "valid", "test": "test"}
    return {name: f"{folder}/{theirs}.txt" for name, theirs in names.items()}


_INGRAM = "bdi-lab/InGram/f2554dd0c684bad71d3e01d534f2f7814cf28644/data"
_MAYPL = "bdi-lab/MAYPL/43c427ee65ac8add22e93480d929715b43883b75/data"
_HCNET = "HxyScotthuang/HC-MPNN/4d0bbc526ce161ffa87a628b9e4dd30c82e13c54/data"

INDUCTIVE = {
    "fb-v1": _grail("fb237_v1"),
    "fb-v2": _grail("fb237_v2"),
    "wn-v1": _grail("WN18RR_v1"),
    "wn-v2": _grail("WN18RR_v2"),
    "nell-v1": _grail("nell_v1"),
    "nell-v2": _grail("nell_v2"),
    "nl-100": Inductive("statements", _files(f"{_INGRAM}/NL-100")),
    "wd20k-100-v1": Inductive("statements", _files(f"{_MAYPL}/WD20K100v1"), only_new=True),
    "jf-ind": Inductive("tuples", _files(f"{_HCNET}/JF-IND", "aux"), all_compete=True),
    "wp-ind": Inductive("tuples", _files(f"{_HCNET}/WP-IND", "aux"), all_compete=True),
}


class Graph(NamedTuple):
    """An archive's name under ``OGB_HOST``, and the name of its split."""

    archive: str
    split: str


OGB_HOST = "http://snap.stanford.edu/ogb/data/linkproppred"
OGB = {"ogbl-wikikg2": Graph("wikikg-v2", "time"), "ogbl-biokg": Graph("biokg", "random")}
