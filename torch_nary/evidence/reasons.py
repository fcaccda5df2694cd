"""The evidence for an answer, in words."""

from dataclasses import dataclass

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.ballot import Ballot, new_ballot
from torch_nary.evidence.hashing import EMPTY
from torch_nary.evidence.index import FactIndex, Queries
from torch_nary.evidence.patterns import CASES, RIGHT, Patterns, precision, rows_of
from torch_nary.evidence.walk import ECHO, LINK, PATH, walk

_REASONS = 3  # The most reasons for one answer.


@dataclass(frozen=True)
class Reason:
    """Why an entity is offered.

    Attributes:
        pattern: How the answer relates to the given slots, in words.
        right: How often the pattern suggested the missing entity of a training fact.
        cases: How many suggestions it made for those facts. Both are 0 for a known answer.
        facts: Known facts that fit it here, as :meth:`KnowledgeBase.labels` gives them.
    """

    pattern: str
    right: int
    cases: int
    facts: list[tuple[str, list[tuple[str, str]]]]

    def lines(self) -> list[str]:
        """The pattern with its counts, and then each fact."""
        facts = (f"  {in_words(fact)}" for fact in self.facts)
        record = f": right in {self.right:,} of {self.cases:,} cases" if self.cases else ""
        return [self.pattern + record, *facts]

    def in_one_line(self) -> str:
        """The same, for a table's cell."""
        return "; ".join(line.strip() for line in self.lines())

    def __str__(self) -> str:
        return "\n".join(self.lines())


def in_words(fact: tuple[str, list[tuple[str, str]]]) -> str:
    """``relation(role=label, ...)``, from what :meth:`KnowledgeBase.labels` gives."""
    return f"{fact[0]}({', '.join(map('='.join, fact[1]))})"


def known_answer(kb: KnowledgeBase, fact: int) -> Reason:
    """The reason for an answer that this fact states."""
    return Reason("a known answer", 0, 0, [kb.labels(fact)])


def reasons(
    index: FactIndex,
    patterns: Patterns,
    kb: KnowledgeBase,
    slots: np.ndarray,
    answers: np.ndarray,
    most: int = _REASONS,
    own: bool = False,
) -> list[list[Reason]]:
    """The best reasons for each of ``answers``, ``[slots, k]``, as one list of ``slots * k``.

    With ``own``, ``kb`` is the indexed facts, and no query's own fact is among its reasons.
    """
    queries, ballot = index.queries(kb, slots, own), new_ballot(index.graph)
    return [
        found
        for q, entities in enumerate(answers)
        for found in _explain(index, patterns, queries, q, ballot, entities, most)
    ]


def best_reasons(
    known: KnowledgeBase,
    evidence: tuple[FactIndex, Patterns] | None,
    kb: KnowledgeBase,
    slots: np.ndarray,
    answers: np.ndarray,
    own: bool = False,
) -> list[list[Reason]]:
    """At most one reason for each slot's answer: a ``known`` fact that states it, or a pattern."""
    why: list[list[Reason]] = [[] for _ in slots]
    if evidence:
        why = reasons(*evidence, kb, slots, answers[:, None], 1, own)
    keys, order = kb.keys_with(slots, answers), known.keys.argsort()
    fact = order.take(np.searchsorted(known.keys[order], keys), mode="clip")
    for q in np.flatnonzero(known.keys[fact] == keys):
        why[q] = [known_answer(known, fact[q])]
    return why


def _explain(
    index: FactIndex,
    patterns: Patterns,
    queries: Queries,
    q: int,
    ballot: Ballot,
    answers: np.ndarray,
    most: int,
) -> list[list[Reason]]:
    kb, visible = index.kb, slice(*queries.ptr[q : q + 2])
    found, votes = walk(index.graph, queries, q, ballot)
    rows = rows_of(patterns, ballot.pattern_keys[: len(found)])[votes["pattern"]]
    given = list(zip(queries.role[visible].tolist(), queries.entity[visible].tolist(), strict=True))

    def name(role: int) -> str:
        """A role as a noun. A position alone would read as a number."""
        label = kb.vocabulary.roles[role].name
        return f"slot {label}" if kb.vocabulary.layout == "tuples" else label

    def a_fact(of: int, but: int = -1) -> str:
        """The fact of the slot ``of``, by what it shares with the query."""
        slots = [s for s in range(kb.ptr[kb.fact[of]], kb.ptr[kb.fact[of] + 1]) if s != but]
        pairs = [(name(kb.role[s]), name(r)) for s in slots for r, e in given if e == kb.entity[s]]
        same = " and ".join(dict.fromkeys(own for own, ours in pairs if own == ours))
        terms = [f"with the same {same}"] if same else []
        terms += [f"whose {own} is the given {ours}" for own, ours in pairs if own != ours]
        relation = kb.vocabulary.relations[kb.relation[kb.fact[of]]]
        return f"a fact of {relation} {' and '.join(dict.fromkeys(terms))}".rstrip()

    def describe(vote: np.void) -> tuple[str, list[int]]:
        kind, entry, last = found["kind"][vote["pattern"]], vote["entry"], vote["exit"]
        if kind == ECHO:
            return f"the given {name(given[entry][0])} itself", []
        start = f"the {name(kb.role[last])} in"
        if kind == LINK:
            return f"{start} {a_fact(last)}", [last]
        if kind == PATH:
            link, relation = votes[vote["parent"]], kb.relation[kb.fact[last]]
            step = f"a fact of {kb.vocabulary.relations[relation]} whose {name(kb.role[entry])} is"
            return f"{start} {step} {describe(link)[0]}", [link["exit"], last]
        text = (
            f"{start} {a_fact(last, but=last)}, in place of {vote['parent']} of the known answers"
        )
        return text, [entry, last]

    def of(answer: int) -> list[Reason]:
        own = np.flatnonzero((votes["entity"] == answer) & (votes["counts"] > 0) & (rows != EMPTY))
        counts = patterns.counts[rows[own]]
        chosen = []
        for i in (-precision.py_func(counts.T)).argsort(kind="stable")[:most]:
            text, slots = describe(votes[own[i]])
            facts = [kb.labels(fact) for fact in dict.fromkeys(kb.fact[slots])]
            chosen.append(Reason(text, int(counts[i, RIGHT]), int(counts[i, CASES]), facts))
        return chosen

    return [of(answer) for answer in answers]
