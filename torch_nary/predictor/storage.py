"""The folder that a model is saved in.

Everything is in one safetensors file, because one rename is atomic and several are not:

- metadata: ``format``, ``model``, ``record`` and ``sizes`` as JSON, and a ``checksum`` of the rest;
- ``weights/<name>``: the model's state dict;
- ``evidence/<name>``: the patterns or groupings, the rerankers and the network, if there are any;
- ``<part>/<array>``: the facts of train, valid and test, and the added and removed ones;
- ``vocabulary``: the bytes of a JSON object. ``sizes`` says how much of it the model was built on.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.nn import Parameter, init
from torch.overrides import TorchFunctionMode

from torch_nary.data import SPLITS, KnowledgeBase, Role, Vocabulary
from torch_nary.data.schema import Schema
from torch_nary.data.values import Form
from torch_nary.data.vocabulary import GROWING
from torch_nary.errors import InputError
from torch_nary.evidence import Evidence
from torch_nary.files import write_atomically
from torch_nary.nn import Model
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.predictor.config import construct, describe, with_kinds

FORMAT = 2
FILE = "torch-nary.safetensors"
_ARRAYS = ("relation", "ptr", "role", "entity")


class Saved(NamedTuple):
    """The arguments of a ``Predictor``."""

    model: Model
    train: KnowledgeBase
    valid: KnowledgeBase
    test: KnowledgeBase
    record: dict[str, Any]
    evidence: Evidence | None
    added: KnowledgeBase
    removed: KnowledgeBase


class _Unfilled(TorchFunctionMode):
    """Leaves parameters without their random start, which takes longer than reading them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (init.normal_, init.uniform_) and isinstance(kwargs["tensor"], Parameter):
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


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


def write(folder: Path, saved: Saved) -> None:
    """Saves under a temporary name and renames, so that an earlier model stays whole till then."""
    check_target(folder)
    tensors = {
        f"{group}/{name}": value.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for group, owner in (("weights", saved.model), ("evidence", saved.evidence))
        if owner is not None
        for name, value in owner.state_dict().items()
    }
    for part in (*SPLITS, "added", "removed"):
        kb = getattr(saved, part)
        names = [*_ARRAYS, "count"] if kb.weighted else [*_ARRAYS]
        if kb.rows is not None:
            names.append("rows")
        tensors |= {f"{part}/{name}": torch.tensor(getattr(kb, name)) for name in names}
    vocabulary = {
        field.name: getattr(saved.added.vocabulary, field.name) for field in fields(Vocabulary)
    }
    tensors["vocabulary"] = torch.frombuffer(
        bytearray(json.dumps(vocabulary, default=asdict), "ascii"), dtype=torch.uint8
    )
    metadata = {
        "format": FORMAT,
        "model": describe(saved.model),
        "record": saved.record,
        "sizes": {name: len(getattr(saved.train.vocabulary, name)) for name in GROWING},
    }
    texts = {key: json.dumps(value) for key, value in metadata.items()}
    write_atomically(folder / FILE, save(tensors, texts | {"checksum": _checksum(tensors, texts)}))


def read(folder: Path, own: Iterable[type[ConfigurableModule]]) -> Saved:
    """The inverse of :func:`write`. ``own`` has the user's classes that the model is made of."""
    if not (path := folder / FILE).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {FILE}.")
    try:
        with safe_open(path, "pt") as file:
            checksum = (texts := file.metadata() or {}).pop("checksum", None)
            metadata = {key: json.loads(value) for key, value in texts.items()}
            if metadata["format"] > FORMAT:
                raise InputError(
                    f"{folder} was saved in format {metadata['format']}, and this torch-nary "
                    f"reads up to format {FORMAT}. Upgrade it."
                )
            # Copies, since these tensors map a file that may be replaced while they are in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if (checksum or metadata["format"] > 1) and checksum != _checksum(tensors, texts):
            raise InputError(f"{path} is damaged: its content does not match its checksum.")
        if metadata["format"] == 1:
            _migrate(metadata)

        def group(name: str) -> dict[str, torch.Tensor]:
            start = f"{name}/"
            return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}

        def facts(part: str, vocabulary: Vocabulary) -> KnowledgeBase:
            arrays: dict[str, Any] = {name: value.numpy() for name, value in group(part).items()}
            return (
                KnowledgeBase(vocabulary, **arrays) if arrays else KnowledgeBase.empty(vocabulary)
            )

        labels = json.loads(tensors["vocabulary"].numpy().tobytes())
        labels["roles"] = [Role(*role) for role in labels["roles"]]
        schema = labels.get("schema", {})
        forms = {name: Form.from_json(form) for name, form in schema.get("forms", {}).items()}
        labels["schema"] = Schema(**schema | {"forms": forms})
        vocabulary = Vocabulary(
            **labels | {name: tuple(labels[name]) for name in (*GROWING, "types")}
        )
        trained = replace(
            vocabulary, **{k: getattr(vocabulary, k)[: metadata["sizes"][k]] for k in GROWING}
        )
        train, valid, test = (facts(split, trained) for split in SPLITS)
        with torch.random.fork_rng([]), _Unfilled():
            model = construct(metadata["model"], own)
            evidence = (
                Evidence.from_state_dict(state, train) if (state := group("evidence")) else None
            )
        model.to(next((v.dtype for v in group("weights").values() if v.is_floating_point()), None))
        model.load_state_dict(group("weights"))
        changes = (facts(part, vocabulary) for part in ("added", "removed"))
        return Saved(model, train, valid, test, metadata["record"], evidence, *changes)
    except InputError:
        raise
    except (SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or does not fit its classes: {error}") from error


def _migrate(metadata: dict[str, Any]) -> None:
    """From format 1, which named parts by their classes, and took a table for a set of facts."""
    metadata["model"] = with_kinds(metadata["model"])
    metadata["record"]["by_rows"] = False


def _checksum(tensors: dict[str, torch.Tensor], texts: dict[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(texts, sort_keys=True).encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {list(value.shape)}".encode())
        digest.update(
            value.contiguous().view(-1).view(torch.uint8).numpy().data if value.numel() else b""
        )
    return digest.hexdigest()
