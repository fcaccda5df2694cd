"""The largest facts, labels and files that are accepted."""

import numpy as np

from torch_nary.data.facts import FactArrays
from torch_nary.errors import InputError, quoted

MAX_ARITY = 256
"""A fact's queries hold its arity squared in slots. The widest benchmark fact has 67."""

MAX_LABEL = 32_767
"""Characters: what a spreadsheet's cell holds."""

MAX_INSTANCES = 100_000
"""The ways to pick one value for each of a fact's roles."""

MAX_EXPANSION = 100
"""How many times its own size a packed file may unpack to."""

SMALL_UNPACKED = 64 << 20
"""The bytes that any file may unpack to, however small it is."""

CELL_BYTES = 2
"""What a cell counts for at the least: a character and a delimiter."""

_FEW_SLOTS = 30  # No fact this short can pass MAX_INSTANCES: the most is 3 ** 10.


def check_limits(kb: FactArrays) -> None:
    """Refuses the first fact or label that is past a limit."""
    vocabulary = kb.vocabulary
    names = (*vocabulary.entities, *vocabulary.relations, *(role.name for role in vocabulary.roles))
    if len(label := max(names, key=len)) > MAX_LABEL:
        raise InputError(
            f"The label {quoted(label)} has {len(label):,} characters, and the limit is "
            f"{MAX_LABEL:,}. A table's column can be left out with exclude= (--exclude)."
        )
    for fact in np.flatnonzero(kb.arity > _FEW_SLOTS):
        roles = kb.role[kb.ptr[fact] : kb.ptr[fact + 1]]
        if len(roles) > MAX_ARITY:
            problem = f"has {len(roles):,} slots, and the limit is {MAX_ARITY}"
        elif (ways := np.unique_counts(roles).counts.prod(dtype=float)) > MAX_INSTANCES:
            problem = f"expands to {ways:,.0f} instances, and the limit is {MAX_INSTANCES:,}"
        else:
            continue
        relation, first = vocabulary.relations[kb.relation[fact]], kb.entity[kb.ptr[fact]]
        raise InputError(
            f"The fact of {relation!r} that starts with "
            f"{quoted(vocabulary.entities[first])} {problem}."
        )


def unpacked_limit(packed: int) -> int:
    """The most bytes that a file of this size may unpack to."""
    return max(SMALL_UNPACKED, MAX_EXPANSION * packed)


def check_unpacked(name: str, packed: int, unpacked: int, advice: str) -> None:
    """Refuses a file that would take far more memory than its size suggests."""
    if unpacked > (limit := unpacked_limit(packed)):
        raise InputError(
            f"{name} unpacks to more than {limit >> 20:,} MiB. The limit is {MAX_EXPANSION} times "
            f"a file's size, or {SMALL_UNPACKED >> 20} MiB if that is more. {advice}"
        )


def check_cells(name: str, saved: int, cells: int) -> None:
    """Refuses a few ``saved`` cells that spread out to a table of very many."""
    advice = "Nearly all cells of its table would be empty."
    check_unpacked(name, CELL_BYTES * saved, CELL_BYTES * cells, advice)
