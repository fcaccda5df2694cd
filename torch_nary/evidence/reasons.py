"""The evidence for an answer, as a sentence whose counts a reader can recount."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch, Vocabulary
from torch_nary.data.ragged import distinct, pointers
from torch_nary.errors import quoted
from torch_nary.evidence.graph.matches import new_buffer
from torch_nary.evidence.graph.patterns import Patterns, precision, rows_of
from torch_nary.evidence.graph.walk import ECHO, LINK, LONG_PATH, PATH, PEER, walk
from torch_nary.evidence.hashing import EMPTY
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.lookup import FactLookup

REASONS = 3
"""The most reasons for one answer."""

_CONDITIONS = 3  # The most slots that a reason names with their values,
_SHORT = 90  # in at most about this many characters.
_LABEL = 60  # A longer label is cut.

Slots = tuple[tuple[int, int], ...]
Fact = tuple[str, list[tuple[str, str]]]


@dataclass(frozen=True)
class Reason:
    """Why an entity is offered.

    Attributes:
        pattern: The reason, as one sentence.
        right: How many of the facts or rows that it describes have the answer.
        cases: How many it describes. Both are 0 for a known answer, and for a chain of facts.
        facts: Known facts that fit it, as :meth:`KnowledgeBase.labels` gives them.
    """

    pattern: str
    right: float
    cases: float
    facts: list[Fact]

    def __str__(self) -> str:
        return self.pattern


class Claim(NamedTuple):
    """That some facts of ``relation`` with the ``given`` slots have ``answer`` in ``role``.

    Attributes:
        remark: How the given slots relate to the query, if they are not its own.
        via: The facts that lead from the query to them.
    """

    relation: int
    role: int
    answer: int
    given: Slots
    remark: str = ""
    via: tuple[int, ...] = ()


def in_words(fact: Fact) -> str:
    """``relation(role=label, ...)``, from what :meth:`KnowledgeBase.labels` gives."""
    return f"{fact[0]}({', '.join(map('='.join, fact[1]))})"


def known_answer(kb: KnowledgeBase, fact: int) -> Reason:
    """The reason for an answer that this fact states."""
    return Reason("a known answer", 0, 0, [kb.labels(fact)])


def counted(lookup: FactLookup, claims: Sequence[Sequence[Claim]]) -> list[list[Reason]]:
    """Each claim that some fact bears out, with its exact counts. Equal ones are counted once."""
    kb, unique = lookup.kb, list(dict.fromkeys(claim for own in claims for claim in own))
    if not unique:
        return [[] for _ in claims]
    asked: dict[tuple[int, int, Slots], int] = {}
    query = np.array([asked.setdefault((c.relation, c.role, c.given), len(asked)) for c in unique])
    relation, role, given = zip(*asked, strict=True)
    slots = np.array([slot for own in given for slot in own], np.int64).reshape(-1, 2).T
    ptr = pointers(np.array([len(own) for own in given]))
    found = lookup.answers(
        QueryBatch.asking(kb.vocabulary, np.array(relation), np.array(role), ptr, *slots)
    )
    places = found.find(query, np.array([claim.answer for claim in unique]))

    reasons, labels = {}, cache(kb.labels)
    for claim, q, at in zip(unique, query.tolist(), places.tolist(), strict=True):
        if at >= 0:
            right, cases = _plain(found.count[at]), _plain(found.total[q])
            facts = [labels(fact) for fact in dict.fromkeys((*claim.via, int(found.fact[at])))]
            sentence = _sentence(kb, claim, right, cases, lookup.has_gaps[claim.role])
            reasons[claim] = Reason(sentence, right, cases, facts)
    return [[reasons[claim] for claim in dict.fromkeys(own) if claim in reasons] for own in claims]


def pattern_reasons(
    facts: Indexes,
    patterns: Patterns,
    queries: QueryBatch,
    answers: np.ndarray,
    most: int = REASONS,
    leave_one_out: bool = False,
    least: np.ndarray | None = None,
) -> list[list[Reason]]:
    """For each of ``answers``, ``[queries, k]``, what its most precise patterns found.

    ``least`` has the precision that a pattern needs for each.
    """
    index, kb = facts.graph, facts.graph.kb
    asked, buffer = index.queries(queries, leave_one_out), new_buffer(index.graph)
    claims: list[list[Claim]] = []
    echoes: list[tuple[int, int, Reason]] = []
    echo = cache(partial(_echo, facts.lookup))
    for q, entities in enumerate(answers):
        found, matches = walk(index.graph, asked, q, buffer, patterns.far)
        rows = rows_of(patterns, buffer.pattern_keys[: len(found)])[matches["pattern"]]
        usable = np.flatnonzero((matches["counts"] > 0) & (rows != EMPTY))
        visible, suggested = slice(*asked.ptr[q : q + 2]), matches["entity"][usable]
        given = set(asked.entity[visible].tolist())
        for i, answer in enumerate(entities.tolist()):
            own, chosen = usable[suggested == answer], list[Claim]()
            chance = precision.py_func(patterns.counts[rows[own]].T)
            order = (-chance).argsort(kind="stable")
            order = order if least is None else order[chance[order] > least[q, i]]
            for match in matches[own[order[:most]]]:
                if (kind := found["kind"][match["pattern"]]) == ECHO:
                    roles = (asked.open_role[q], asked.role[visible][match["entry"]])
                    echoes.append((len(claims), len(chosen), echo(asked.relation[q], *roles)))
                else:
                    chosen.append(_claim(kb, given, kind, match, matches))
            claims.append(chosen)
    reasons = counted(facts.lookup, claims)
    for at, place, reason in echoes:
        reasons[at].insert(place, reason)
    return reasons


def meeting_reasons(facts: Indexes, queries: QueryBatch, answers: np.ndarray) -> list[list[Reason]]:
    """For each of ``answers``, a fact of the same two entities at about the same date or value."""
    kb, reasons = facts.kb, list[list[Reason]]()
    for fact, gap in zip(
        *map(np.ravel, facts.graph.nearness.meetings(queries, answers)), strict=True
    ):
        reasons.append([])
        if fact >= 0:
            roles = kb.role[kb.ptr[fact] : kb.ptr[fact + 1]]
            name, _, kind = kb.vocabulary.roles[roles[kb.vocabulary.measured[roles]].min()]
            form = kb.vocabulary.forms[kind]
            ways = (
                ("earlier", "later")
                if form.kind != "number"
                else (f"lower in {name}", f"higher in {name}")
            )
            when = f"{form.amount(abs(gap))} {ways[int(gap > 0)]}" if gap else f"at the same {name}"
            reasons[-1].append(Reason(f"the same two met {when}", 0, 0, [kb.labels(fact)]))
    return reasons


def _claim(
    kb: KnowledgeBase, given: set[int], kind: int, match: np.void, matches: np.ndarray
) -> Claim:
    """What a walk found in its last fact."""

    def beside(slot: int) -> list[tuple[int, int]]:
        others = (s for s in range(*kb.ptr[kb.fact[slot] : kb.fact[slot] + 2]) if s != slot)
        return sorted((int(kb.role[s]), int(kb.entity[s])) for s in others)

    def shared(slot: int) -> Slots:
        return tuple(pair for pair in beside(slot) if pair[1] in given)[:_CONDITIONS]

    def label(entity: int) -> str:
        return _label(kb.vocabulary, entity)

    vocabulary, entry, last = kb.vocabulary, match["entry"], match["exit"]
    head = (int(kb.relation[kb.fact[last]]), int(kb.role[last]), int(match["entity"]))
    if kind == LINK:
        return Claim(*head, shared(last))
    bridge = ((int(kb.role[entry]), int(kb.entity[entry])),)
    if kind == PATH:
        link = matches[match["parent"]]["exit"]
        fact = int(kb.fact[link])
        remark = f", the {_name(vocabulary, kb.role[link])} in a {noun(kb, kb.relation[fact], 1)}"
        return Claim(
            *head, bridge, f"{remark} where {_listed(vocabulary, shared(link)[:1])}", (fact,)
        )
    if kind == LONG_PATH:
        link = matches[(path := matches[match["parent"]])["parent"]]
        start, middle = label(kb.entity[link["entry"]]), label(link["entity"])
        via = (int(kb.fact[link["exit"]]), int(kb.fact[path["exit"]]))
        return Claim(*head, bridge, f", which is linked to {start} through {middle}", via)
    if kind == PEER:
        link, peer = matches[match["parent"]], int(kb.entity[entry])
        both = f"{_name(vocabulary, kb.role[link['exit']])} {label(link['entity'])}"
        remark = f", which like {label(kb.entity[link['entry']])} has the {both}"
        via = (int(kb.fact[link["exit"]]), int(kb.fact[entry]))
        return Claim(*head, tuple(pair for pair in beside(last) if pair[1] == peer), remark, via)
    known = label(kb.entity[entry])
    remark = f", which also give the known answer {known}"
    return Claim(*head, tuple(beside(last)[:_CONDITIONS]), remark, (int(kb.fact[entry]),))


def _echo(lookup: FactLookup, relation: int, role: int, other: int) -> Reason:
    """How many of a relation's facts have the same entity in two roles."""
    kb, pairs = lookup.kb, []
    for start, stop in lookup.role_runs(np.array([role, other])):
        own = lookup.facts[start:stop] << 32 | lookup.pairs[start:stop] & 0xFFFFFFFF
        pairs.append(own[kb.relation[own >> 32] == relation])
    twice = np.unique_counts(pairs[0])
    both = np.intersect1d(twice.values, distinct(pairs[1]), assume_unique=True)
    same = twice.values[twice.counts > 1] if role == other else both
    facts, vocabulary = distinct(same >> 32), kb.vocabulary
    right, cases = (_plain(kb.count[own].sum()) for own in (facts, kb.relation == relation))
    what = "has one value twice" if role == other else f"is the same as {_name(vocabulary, other)}"
    sentence = f"{_name(vocabulary, role)} {what} in {share_in_words(kb, relation, right, cases)}"
    return Reason(sentence, right, cases, [kb.labels(fact) for fact in facts[:1]])


def _sentence(kb: KnowledgeBase, claim: Claim, right: float, cases: float, gaps: bool) -> str:
    vocabulary, given = kb.vocabulary, claim.given
    start = slot_in_words(vocabulary, claim.role, claim.answer)
    start += f" in {share_in_words(kb, claim.relation, right, cases)}"
    conditions = _listed(vocabulary, given)
    if kb.is_table and not claim.remark and (given[_CONDITIONS:] or len(conditions) > _SHORT):
        names = _joined(list(dict.fromkeys(_name(vocabulary, role) for role, _ in given)))
        same = f"the same {names}" if len(given) <= 5 else f"all {len(given)} of the given values"
        return f"{start} with {'a value there and ' * gaps}{same}"
    if not given:
        return f"{start}{' with a value there' * gaps}"
    return f"{start} where {'it is filled and ' * gaps}{conditions}{claim.remark}"


def share_in_words(kb: KnowledgeBase, relation: int, right: float, cases: float) -> str:
    """Such as ``3 of the 4 rows``."""
    right, cases = _plain(right), _plain(cases)
    if right == cases == 1:
        return f"the 1 {noun(kb, relation, 1)}"
    return f"{right:,} of the {cases:,} {noun(kb, relation, cases)}"


def noun(kb: KnowledgeBase, relation: int, count: float) -> str:
    """What so many facts of a relation are called."""
    word = ("row" if kb.is_table else "fact") + "s" * (count != 1)
    return (
        f"{word} of {kb.vocabulary.shown(kb.vocabulary.relations[relation])}"
        if kb.num_relations > 1
        else word
    )


def _listed(vocabulary: Vocabulary, slots: Slots) -> str:
    return _joined([slot_in_words(vocabulary, *slot) for slot in slots])


def slot_in_words(vocabulary: Vocabulary, role: int, entity: int) -> str:
    """Such as ``city is 'Oslo'``."""
    return f"{_name(vocabulary, role)} is {_label(vocabulary, entity)}"


def _label(vocabulary: Vocabulary, entity: int) -> str:
    label = vocabulary.entities[entity]
    return quoted(vocabulary.shown(label) if vocabulary.has_iris else label, _LABEL)


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _name(vocabulary: Vocabulary, role: int) -> str:
    """A role as a noun. A position alone would read as a number."""
    name = vocabulary.shown(vocabulary.roles[role].name)
    return f"slot {name}" if vocabulary.layout == "tuples" else name


def _plain(count: float) -> float:
    return int(count) if count == int(count) else round(float(count), 3)
