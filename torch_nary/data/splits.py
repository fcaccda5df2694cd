"""Cutting facts into train, valid and test, at random or in time, and checking a given split."""

import re
from collections.abc import Sequence

import numpy as np

from torch_nary.data.facts import FactArrays
from torch_nary.data.schema import as_number
from torch_nary.errors import InputError, quoted

_SHUFFLED = 20_000_000  # The most rows that are listed in order to be dealt.
_FEWEST = 20  # Facts. Fewer may all be new by chance.
_NEARLY_ALL = 0.9
_SURPRISE = 7.0  # In nats. Chance is this surprising about once in a thousand times.
_LITERAL = re.compile(r'^"?\+?|"(\^\^.*)?$')  # What RDF and Wikidata put around a date.
_LOCAL_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%d %b %Y", "%b %d %Y")


def deal(rows: np.ndarray, sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """How many of each fact's ``rows`` fall in random parts of these ``sizes``, and in the rest."""
    if (total := rows.sum()) <= max(len(rows), _SHUFFLED):
        fact = rng.permutation(np.arange(len(rows)).repeat(rows))
        return [np.bincount(part, minlength=len(rows)) for part in np.split(fact, np.cumsum(sizes))]
    parts = []
    for size in sizes:  # Among this many rows, the sizes need not be exact.
        parts.append(rng.binomial(rows, size / total))
        rows, total = rows - parts[-1], total - size
    return [*parts, rows]


def deal_in_order(rows: np.ndarray, sizes: Sequence[int], time: np.ndarray) -> list[np.ndarray]:
    """The same, with the latest rows in the last part. Facts of one ``time`` stay together."""
    _, moment = np.unique(time, return_inverse=True)
    later = np.bincount(moment, rows)[::-1].cumsum()[::-1]  # The rows from each moment on.
    parts: list[np.ndarray] = []
    end = len(later)
    for left, wanted in zip(sizes[::-1], np.cumsum(sizes[::-1]), strict=True):
        if left and end < 2:
            raise InputError(f"There are too few different times to split by: {len(later)}.")
        start = 1 + np.abs(later[1:end] - wanted).argmin() if left else end
        parts.insert(0, rows * ((start <= moment) & (moment < end)))
        end = start
    return [*parts, rows * (moment < end)]


def as_times(labels: Sequence[str], column: str) -> np.ndarray:
    """Numbers that are in the order of these labels, which are all numbers or all dates."""
    import pandas as pd

    texts = [_LITERAL.sub("", label) for label in labels]
    if None not in (numbers := [as_number(text) for text in texts]):
        return np.array(numbers)
    tried = [
        pd.to_datetime(texts, format=f, errors="coerce", utc=True)
        for f in ("ISO8601", *_LOCAL_DATES)
    ]
    orders = [dates.factorize(sort=True)[0] for dates in tried if not dates.hasnans]
    if not orders:
        label = labels[
            int(min((np.isnat(dates.to_numpy("M8[s]")) for dates in tried), key=np.sum).argmax())
        ]
        raise InputError(
            f"{quoted(label)}, under {column!r}, is no number or date. Write dates as 2024-01-31."
        )
    if any((order != orders[0]).any() for order in orders):
        raise InputError(
            f"The dates under {column!r} may start with the day or the month. "
            "Write them as 2024-01-31."
        )
    return orders[0].astype(float)


def check_overlap(train: FactArrays, other: FactArrays, name: str) -> None:
    """Refuses facts whose relations or entities are nearly all unknown to train.

    Only the roles whose values recur in train are judged: an id is new in every row.

    Args:
        train: The facts that a model learns from.
        other: Facts with the same ids, whose vocabulary is train's or extends it.
        name: What a message calls ``other``, such as its file.
    """
    if min(len(train), len(other)) < _FEWEST:
        return
    vocabulary = other.vocabulary
    known = np.bincount(train.relation, minlength=other.num_relations) > 0
    if (new := ~known[other.relation]).mean() > _NEARLY_ALL:
        relations = {vocabulary.relations[relation] for relation in np.flatnonzero(known)}
        first = other.entity[other.ptr[:-1][:: len(other) // 100 + 1]]
        shifted = np.mean([vocabulary.entities[entity] in relations for entity in first]) > 0.5
        raise InputError(
            f"{new.mean():.0%} of the facts of {name} have a relation that train lacks, such as "
            f"{quoted(vocabulary.relations[other.relation[new.argmax()]])}. "
            + (
                "Its lines start with one more column than train's, such as an id. Remove it."
                if shifted
                else "Check that both have the same columns, and spell their labels alike."
            )
        )

    times = np.bincount(train.entity, train.whole_rows[train.fact], other.num_entities)
    slots = np.bincount(train.role, minlength=other.num_roles)
    recurs = 2 * np.bincount(train.role, times[train.entity] > 1, other.num_roles) > slots
    entity = other.entity[recurs[other.role]]
    if len(entity) >= _FEWEST and (new := times[entity] == 0).mean() > _NEARLY_ALL:
        raise InputError(
            f"{new.mean():.0%} of the entities in {name} are unknown to train, such as "
            f"{quoted(vocabulary.entities[entity[new.argmax()]])}. Check that both spell their "
            "labels alike, and come from the same data."
        )


def shares_rows(sample: FactArrays, table: FactArrays) -> bool:
    """Whether more rows of ``sample`` are in ``table``, which has its ids, than recur by chance."""
    if not len(sample) or not len(table):
        return False
    rows, chance = sample.whole_rows, table.recurrence
    if (share := np.average(sample.among(table), weights=rows)) <= chance:
        return False
    surprise = share * np.log(share / chance)
    surprise += (1 - share) * np.log(max(1 - share, 1e-300) / (1 - chance))
    return bool(surprise / (1 / rows.sum() + 1 / table.whole_rows.sum()) > _SURPRISE)
