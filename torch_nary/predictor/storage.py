"""The folder that a model is saved in.

Everything is in one safetensors file, because one rename is atomic and several are not:

- metadata: ``format``, and ``model`` and ``record`` as JSON;
- ``weights/<name>``: the model's state dict;
- ``<split>/<array>``: the facts of train, valid and test;
- ``vocabulary``: the bytes of a JSON object.
"""

import json
import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from torch_nary.data import SPLITS, KnowledgeBase, Role, Vocabulary
from torch_nary.errors import InputError
from torch_nary.nn import Model
from torch_nary.nn.part import Part
from torch_nary.predictor.blueprint import construct, describe

FORMAT = 1
FILE = "torch-nary.safetensors"
_ARRAYS = ("relation", "ptr", "role", "entity")


def check_target(folder: Path) -> None:
    """Refuses a place that is in use for anything but a saved model."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so the model cannot be saved in {folder}.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not writable, so the model cannot be saved in {folder}.")
    # A save that was killed may have left its temporary file, whose name starts the same.
    names = [path.name for path in folder.iterdir()] if existing == folder else []
    if names and not any(name.startswith(FILE) for name in names):
        raise InputError(f"{folder} is neither empty nor a saved model. Choose another folder.")


def write(
    folder: Path, model: Model, splits: Sequence[KnowledgeBase], record: dict[str, Any]
) -> None:
    """Saves under a temporary name and renames, so that an earlier model stays whole till then."""
    check_target(folder)
    tensors = {
        f"weights/{name}": value.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, value in model.state_dict().items()
    }
    for split, kb in zip(SPLITS, splits, strict=True):
        tensors |= {f"{split}/{name}": torch.tensor(getattr(kb, name)) for name in _ARRAYS}
    words = {field.name: getattr(splits[0].vocabulary, field.name) for field in fields(Vocabulary)}
    tensors["vocabulary"] = torch.frombuffer(
        bytearray(json.dumps(words), "ascii"), dtype=torch.uint8
    )
    metadata = {"format": FORMAT, "model": describe(model), "record": record}
    content = save(tensors, {key: json.dumps(value) for key, value in metadata.items()})

    folder.mkdir(parents=True, exist_ok=True)
    temporary = folder / f"{FILE}.{uuid.uuid4().hex}.tmp"
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(folder / FILE)
    finally:
        temporary.unlink(missing_ok=True)


def read(
    folder: Path, own: Iterable[type[Part]]
) -> tuple[Model, list[KnowledgeBase], dict[str, Any]]:
    """The model, its train, valid and test facts, and its record."""
    if not (path := folder / FILE).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {FILE}.")
    try:
        with safe_open(path, "pt") as file:
            metadata = {key: json.loads(value) for key, value in (file.metadata() or {}).items()}
            if metadata["format"] > FORMAT:
                raise InputError(
                    f"{folder} was saved in format {metadata['format']}, and this torch-nary "
                    f"reads up to format {FORMAT}. Upgrade it."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

        words = json.loads(tensors["vocabulary"].numpy().tobytes())
        words["roles"] = [Role(*role) for role in words["roles"]]
        vocabulary = Vocabulary(words.pop("layout"), **{k: tuple(v) for k, v in words.items()})
        arrays = (
            {name: tensors[f"{split}/{name}"].numpy() for name in _ARRAYS} for split in SPLITS
        )
        splits = [KnowledgeBase(vocabulary, **split) for split in arrays]
        weights = {
            k.removeprefix("weights/"): v for k, v in tensors.items() if k.startswith("weights/")
        }
        with torch.random.fork_rng([]):
            model = construct(metadata["model"], own)
        model.to(next(v.dtype for v in weights.values() if v.is_floating_point()))
        model.load_state_dict(weights)
        return model, splits, metadata["record"]
    except (SafetensorError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged, or does not fit its classes: {error}") from error
