"""Finding a benchmark's files, and fetching them if they are not here."""

import os
import shutil
from pathlib import Path

import pooch
from filelock import FileLock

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
    scratch = cache / name / "download"
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(cache / f"{name}.lock"):
            shutil.rmtree(scratch, ignore_errors=True)  # What a killed download left.
            try:
                (_fetch_openke if benchmark.openke else _fetch)(name, url, scratch)
                for file in files:  # Nothing enters the cache until all of it has been checked.
                    (scratch / file.name).replace(file)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {name} from {url}: {error}\nYou can also put train.txt, "
            f"valid.txt and test.txt in $TORCH_NARY_DATA/{name}."
        ) from error
    return files


def _checksum(name: str, split: str) -> str:
    return dict(line.split() for line in CHECKSUMS.read_text().splitlines())[f"{name}/{split}.txt"]


def _fetch(name: str, url: str, folder: Path) -> None:
    for split in SPLITS:
        pooch.retrieve(f"{url}/{split}.txt", _checksum(name, split), f"{split}.txt", folder)


def _fetch_openke(name: str, url: str, folder: Path) -> None:
    """An id file is a count, then lines of ``label id``, or of ``head tail relation``.

    The checksums are those of the labelled triples that are written out from these.
    """
    tables = {}
    for part in ("entity", "relation", *SPLITS):
        file = Path(pooch.retrieve(f"{url}/{part}2id.txt", None, f"{part}2id.txt", folder))
        tables[part] = [line.split() for line in file.read_text("utf-8").strip().splitlines()[1:]]
    entity, relation = ({i: label for label, i in tables[part]} for part in ("entity", "relation"))
    for split in SPLITS:
        ids = tables[split]
        lines = (f"{entity.get(h)}\t{relation.get(r)}\t{entity.get(t)}\n" for h, t, r in ids)
        (file := folder / f"{split}.txt").write_bytes("".join(lines).encode())
        if pooch.file_hash(file) != _checksum(name, split):
            raise ValueError(
                f"The SHA256 hash of the triples in {split}2id.txt is not the known one."
            )
