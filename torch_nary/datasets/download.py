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
    """A benchmark's files: under ``$TORCH_NARY_DATA``, in the cache, or newly downloaded."""
    cache, benchmark = cache_folder(), catalog.BENCHMARKS.get(name)
    if benchmark:
        paths = {split: f"{benchmark.folder}/{split}.txt" for split in SPLITS}
    else:
        paths, name = catalog.INDUCTIVE[name].files, f"inductive/{name}"
    for root in (Path(os.environ.get("TORCH_NARY_DATA") or cache).expanduser(), cache):
        files = [root / name / f"{part}.txt" for part in paths]
        if all(file.is_file() for file in files):
            return files

    url = f"{catalog.HOST}/{paths['train']}".removesuffix("/train.txt")
    scratch = cache / name / "download"
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(cache / f"{name}.lock"):
            shutil.rmtree(scratch, ignore_errors=True)  # What a killed download left.
            try:
                if benchmark and benchmark.openke:
                    _fetch_openke(name, url, scratch)
                else:
                    _fetch(name, paths, scratch)
                for file in files:  # Nothing enters the cache until all of it has been checked.
                    (scratch / file.name).replace(file)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except (OSError, ValueError) as error:
        *first, last = (file.name for file in files)
        raise InputError(
            f"Could not download {name} from {url}: {error}\nYou can also put "
            f"{', '.join(first)} and {last} in $TORCH_NARY_DATA/{name}."
        ) from error
    return files


def _checksum(name: str, split: str) -> str:
    return dict(line.split() for line in CHECKSUMS.read_text().splitlines())[f"{name}/{split}.txt"]


def _fetch(name: str, paths: dict[str, str], folder: Path) -> None:
    for part, path in paths.items():
        pooch.retrieve(f"{catalog.HOST}/{path}", _checksum(name, part), f"{part}.txt", folder)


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
