"""Finding a benchmark's files, and fetching them if they are not here."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from torch_nary.data import SPLITS
from torch_nary.datasets import catalog
from torch_nary.errors import InputError
from torch_nary.files import cache_folder

CHECKSUMS = Path(__file__).with_name("checksums.txt")


def locate(name: str) -> list[Path]:
    """A benchmark's three files: under ``$TORCH_NARY_DATA``, in the cache, or newly downloaded."""
    cache = cache_folder()
    for root in (Path(os.environ.get("TORCH_NARY_DATA") or cache).expanduser(), cache):
        files = [root / name / f"{split}.txt" for split in SPLITS]
        if all(file.is_file() for file in files):
            return files

    benchmark = catalog.BENCHMARKS[name]
    url = f"{catalog.HOST}/{benchmark.folder}"
    (cache / name).mkdir(parents=True, exist_ok=True)
    try:
        # Nothing enters the cache until all of it has been checked.
        with TemporaryDirectory(dir=cache) as scratch:
            (_fetch_openke if benchmark.openke else _fetch)(name, url, Path(scratch))
            for file in files:
                Path(scratch, file.name).replace(file)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {name} from {url}: {error}\nYou can also put train.txt, "
            f"valid.txt and test.txt in $TORCH_NARY_DATA/{name}."
        ) from error
    return files


def _fetch(name: str, url: str, folder: Path) -> None:
    sha256 = dict(line.split() for line in CHECKSUMS.read_text().splitlines())
    for file in (f"{split}.txt" for split in SPLITS):
        pooch.retrieve(f"{url}/{file}", sha256[f"{name}/{file}"], file, folder)


def _fetch_openke(name: str, url: str, folder: Path) -> None:
    """An id file is a count, then lines of ``label id``, or of ``head tail relation``."""
    tables = {}
    for part, count in catalog.OPENKE_COUNTS[name].items():
        file = Path(pooch.retrieve(f"{url}/{part}2id.txt", None, f"{part}2id.txt", folder))
        tables[part] = [line.split() for line in file.read_text("utf-8").strip().splitlines()[1:]]
        if len(tables[part]) != count:
            raise ValueError(f"{file.name} has {len(tables[part]):,} entries, not {count:,}.")
    entity, relation = ({i: label for label, i in tables[part]} for part in ("entity", "relation"))
    for split in SPLITS:
        lines = (f"{entity[h]}\t{relation[r]}\t{entity[t]}\n" for h, t, r in tables[split])
        (folder / f"{split}.txt").write_text("".join(lines), "utf-8")
