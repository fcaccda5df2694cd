"""A table whose rows are dealt out among processes, and what those processes agree on."""

import atexit
import os
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
import torch.distributed as dist
from torch import Tensor

from torch_nary.errors import InputError

_no_gpu = ""  # Why this process, which joined others, has no GPU to itself.


class Route(NamedTuple):
    """Which rows this process asked each process for, and which of its own they asked for."""

    order: Tensor
    asked: list[int]
    served: list[int]
    rows: Tensor


@dataclass(frozen=True)
class Shard:
    """One of ``count`` processes. It owns the rows ``index``, ``index + count``, and so on.

    With several processes, all must call each method that communicates, in the same order.
    """

    index: int = 0
    count: int = 1

    @classmethod
    def current(cls) -> Self:
        """This process's place. Under ``torchrun``, the first call joins the others."""
        if not dist.is_available():
            return cls()
        if not dist.is_initialized() and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            _join()
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    @property
    def own(self) -> slice:
        """This process's share of anything that is dealt out."""
        return slice(self.index, None, self.count)

    def local(self, ids: Tensor) -> Tensor:
        """Where the rows ``ids`` are in this shard, or −1."""
        if self.count == 1:
            return ids
        return (ids // self.count).where(ids % self.count == self.index, -1)

    def sum(self, values: Tensor) -> Tensor:
        """Adds up a contiguous tensor over the processes, in place."""
        if self.count > 1:
            check_device(values.device)
            dist.all_reduce(values)
        return values

    def copy_first(self, values: Tensor) -> Tensor:
        """Overwrites a contiguous tensor with the first process's."""
        if self.count > 1:
            check_device(values.device)
            dist.broadcast(values, 0)
        return values

    def each(self, value: float) -> list[float]:
        """Every process's ``value``."""
        values = torch.zeros(self.count, dtype=torch.float64)
        values[self.index] = value
        return self.sum(values).tolist()

    def read(self, rows: Tensor, ids: Tensor) -> Tensor:
        """The table's rows ``ids``, where every process asks for the same ones."""
        if self.count == 1:
            return rows.index_select(0, ids)
        local = self.local(ids)
        out = rows.new_zeros(len(ids), rows.size(1))
        out[local >= 0] = rows[local[local >= 0]]
        return self.sum(out)

    def whole(self, rows: Tensor, total: int) -> Tensor:
        """The whole table, of ``total`` rows, in every process."""
        if self.count == 1:
            return rows
        out = rows.new_zeros(total, rows.size(1))
        out[self.own] = rows.detach()
        return self.sum(out)

    def fetch(self, rows: Tensor, ids: Tensor) -> tuple[Tensor, Route]:
        """The table's rows ``ids``, where each process asks for its own choice."""
        owner, order = (ids % self.count).sort(stable=True)
        asked, ones = owner.bincount(minlength=self.count), [1] * self.count
        counts, served = asked.tolist(), _exchange(asked, ones, ones).tolist()
        route = Route(order, counts, served, _exchange(ids[order] // self.count, counts, served))
        vectors = _exchange(rows.index_select(0, route.rows), route.served, route.asked)
        return torch.empty_like(vectors).index_copy_(0, order, vectors), route

    def send_back(self, route: Route, grad: Tensor) -> tuple[Tensor, Tensor]:
        """Takes the gradient of what was fetched. Gives the own rows in use, and their sums."""
        grad = _exchange(grad.index_select(0, route.order), route.asked, route.served)
        rows, index = route.rows.unique(return_inverse=True)
        return rows, grad.new_zeros(len(rows), grad.size(1)).index_add_(0, index, grad)


def check_device(device: torch.device) -> None:
    """Refuses a GPU that processes would share, which NCCL cannot do. On CPUs they need none."""
    if _no_gpu and device.type == "cuda":
        raise InputError(_no_gpu)


def _join() -> None:
    """Joins the processes that the environment names, and takes this one's own GPU."""
    global _no_gpu
    if missing := [v for v in ("RANK", "MASTER_ADDR", "MASTER_PORT") if v not in os.environ]:
        raise InputError(
            f"WORLD_SIZE asks for several processes, but {', '.join(missing)} is not set. "
            "Start them with torchrun, or unset WORLD_SIZE."
        )
    if cuda := torch.cuda.is_available() and dist.is_nccl_available():
        local, gpus = os.environ.get("LOCAL_RANK", ""), torch.cuda.device_count()
        if not local.isdecimal():
            _no_gpu = "Set LOCAL_RANK to the number of this process's GPU, as torchrun does."
        elif int(local) >= gpus:
            _no_gpu = (
                f"This machine has {gpus} GPU(s), so process {local} has none of its own. "
                f"Use --nproc-per-node {gpus}, or the device 'cpu'."
            )
        else:
            torch.cuda.set_device(int(local))
    dist.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo")
    atexit.register(dist.destroy_process_group)


def _exchange(values: Tensor, sent: list[int], received: list[int]) -> Tensor:
    check_device(values.device)
    out = values.new_empty(sum(received), *values.shape[1:])
    dist.all_to_all_single(out, values, received, sent)
    return out


def resolve_device(name: str | torch.device) -> torch.device:
    """The device, or an error if PyTorch cannot compute on it here."""
    Shard.current()  # Under torchrun, this makes "cuda" the process's own GPU.
    try:
        check_device(torch.device(name))
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {str(name)!r} cannot be used: {reason}") from None
