"""OGB's knowledge graphs, read from the folders that the ``ogb`` package makes."""

import hashlib
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from torch_nary.data import KnowledgeBase, Vocabulary
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.data.vocabulary import triple_arrays, triple_roles
from torch_nary.datasets import catalog
from torch_nary.errors import InputError, unknown
from torch_nary.files import cache_folder


def load_ogb(
    name: str, root: str | os.PathLike[str] | None = None
) -> tuple[KnowledgeBase, FixedNegativesSplit, FixedNegativesSplit]:
    """Train, and valid and test with their fixed negatives. Labels are OGB's ids, as text.

    Args:
        name: ``"ogbl-wikikg2"`` or ``"ogbl-biokg"``.
        root: The folder that holds ``ogbl_wikikg2`` or ``ogbl_biokg``. By default they are looked
            for in ``$TORCH_NARY_DATA``, ``./dataset`` and the cache, or else downloaded.
    """
    from filelock import FileLock

    if name not in catalog.OGB:
        raise unknown("OGB data set", name, catalog.OGB)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / f"{name}.lock"):  # The processes of a torchrun take turns.
        folder, notes = _converted(name, _locate(name, root) / "split" / catalog.OGB[name].split)

    found = json.loads((folder / "types.json").read_text())
    counts = found["entities"].values()
    vocabulary = Vocabulary(
        "statements",
        tuple(map(str, range(len(found["roles"]) // 2))),
        triple_roles(zip(found["roles"][::2], found["roles"][1::2], strict=True)),
        tuple(found["entities"]),
        tuple(str(i) for count in counts for i in range(count)),
        tuple(np.repeat(np.arange(len(counts)), list(counts)).tolist()),
        benchmark=True,
    )

    def facts(split: str) -> KnowledgeBase:
        triples = np.load(folder / f"{split}.npy")
        return KnowledgeBase(vocabulary, *triple_arrays(triples.T[::2], triples[:, 1]))

    def fixed(split: str) -> FixedNegativesSplit:
        negatives = np.load(folder / f"{split}-negatives.npy", mmap_mode="r")
        return FixedNegativesSplit.of(facts(split), negatives, np.arange(len(negatives)))

    train = facts("train")
    return replace(train, notes=notes) if notes else train, fixed("valid"), fixed("test")


def _locate(name: str, root: str | os.PathLike[str] | None) -> Path:
    roots = [root] if root else [os.environ.get("TORCH_NARY_DATA"), "dataset", cache_folder()]
    own = name.replace("-", "_")
    for folder in (Path(r).expanduser() / form for r in roots if r for form in (own, name)):
        if (folder / "split").is_dir():
            return folder
    if root:
        raise InputError(f"{root} has no folder {own} with OGB's split and raw folders in it.")

    import pooch

    archive = catalog.OGB[name].archive
    url = f"{catalog.OGB_HOST}/{archive}.zip"
    try:
        # OGB publishes no checksums. Unpacking checks the archive's own.
        with TemporaryDirectory(dir=cache_folder()) as scratch:
            with zipfile.ZipFile(pooch.retrieve(url, None, path=scratch)) as files:
                files.extractall(scratch)
            return Path(scratch, archive).replace(cache_folder() / own)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Could not download {name} from {url}: {error}\n"
            f"You can also unpack it as $TORCH_NARY_DATA/{own}."
        ) from error


def _converted(name: str, splits: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder of converted arrays, and a note if they had to be made."""
    files = [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in splits.glob("*.pt")]
    key = hashlib.sha256(repr(sorted(files)).encode()).hexdigest()[:16]
    if (done := cache_folder() / f"{name}-{key}" / "types.json").exists():
        return done.parent, ()
    command = [sys.executable, "-m", "torch_nary.datasets.ogb_convert", splits, done.parent]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2] or "it may have run out of memory."
        raise InputError(f"Could not convert {splits}: {reason}")
    peak = json.loads(done.read_text())["peak_memory"] / 1e9
    return done.parent, (f"Converted {name} into {done.parent}, with a peak of {peak:.1f} GB.",)
