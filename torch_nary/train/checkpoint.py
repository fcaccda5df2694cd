"""A run's state on disk: one file per process, named by what the run began with."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError
from torch_nary.files import replacing
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train.settings import Settings

Groups = dict[str, dict[str, Tensor]]


class Checkpoint:
    """Runs with other facts, models, settings or seeds never touch each other's files.

    A user's own model may start from other random weights each time, so an unfinished run is taken
    up whatever they are. A finished one stands in only for a run from the same weights.
    """

    def __init__(
        self,
        model: Model,
        parts: Iterable[KnowledgeBase],
        settings: Settings,
        seed: int,
        shard: Shard,
    ) -> None:
        self._folder, self._shard = Path(settings.checkpoint or "").expanduser(), shard
        self._folder.mkdir(parents=True, exist_ok=True)
        build = [(type(m).__name__, getattr(m, "arguments", None)) for m in model.modules()]
        settings = replace(settings, checkpoint=None, checkpoint_every=0)
        key = hashlib.sha256(repr((build, settings, seed, shard)).encode())
        for kb in parts:
            for array in (kb.relation, kb.ptr, kb.role, kb.entity):
                key.update(array.data)
            key.update(kb.count.data if kb.weighted else b"")
        self._name = f"checkpoint-{key.hexdigest()[:24]}"
        for value in model.state_dict().values():
            key.update(value.cpu().reshape(-1).view(torch.uint8).numpy().data)
        self._start = key.hexdigest()

    def save(self, step: int, groups: Groups, state: dict[str, Any]) -> None:
        """Earlier files go only when every process has written its new one."""
        tensors = {f"{g}/{k}": v.cpu().contiguous() for g in groups for k, v in groups[g].items()}
        with replacing(path := self._path(step)) as temporary:
            try:
                save_file(tensors, temporary, {"state": json.dumps(state), "start": self._start})
            except SafetensorError as error:
                raise OSError(str(error)) from error
        self._shard.each(step)
        for other in self._folder.glob(f"{self._name}-*"):
            if other != path:
                other.unlink()

    def load(self) -> tuple[Groups, dict[str, Any]] | None:
        """The latest state that all processes have, if any."""
        files = self._folder.glob(f"{self._name}-*.safetensors")
        latest = max((int(file.stem.rpartition("-")[2]) for file in files), default=0)
        if not (step := int(min(self._shard.each(latest)))):
            return None
        groups: Groups = {}
        try:
            with safe_open(self._path(step), "pt") as file:
                for name in file.keys():  # noqa: SIM118
                    group, _, key = name.partition("/")
                    groups.setdefault(group, {})[key] = file.get_tensor(name)
                state, start = json.loads(file.metadata()["state"]), file.metadata()["start"]
        except SafetensorError as error:
            raise InputError(f"{self._path(step)} is damaged. Delete it: {error}") from error
        usable = not state["over"] or start == self._start
        return (groups, state) if all(self._shard.each(usable)) else None

    def _path(self, step: int) -> Path:
        return self._folder / f"{self._name}-{step}.safetensors"
