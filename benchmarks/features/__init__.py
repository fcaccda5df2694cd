"""What `speed.py` times: each feature, its inputs, and what it is set beside."""

from collections.abc import Callable
from typing import NamedTuple


class Job(NamedTuple):
    """Work that is ready to be timed.

    Attributes:
        share: The part of the whole job that one call does. Times are scaled up by it.
        once: Whether only a first call counts.
    """

    work: Callable
    share: float = 1.0
    once: bool = False


class Feature(NamedTuple):
    """``ours``, the ``peers`` and the ``limits`` each take an input and give a job.

    A limit does only the part of the work that cannot be avoided. With ``equal``, the jobs return
    tensors, which must agree.
    """

    name: str
    inputs: tuple
    ours: Callable
    peers: dict = {}  # noqa: RUF012
    limits: dict = {}  # noqa: RUF012
    equal: bool = False
    on_gpu: bool = False
