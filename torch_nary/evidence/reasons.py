"""The evidence for an answer, in words."""

from dataclasses import dataclass

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.ballot import new_ballot
from torch_nary.evidence.hashing import EMPTY
from torch_nary.evidence.index import FactIndex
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
        facts = (f"  {name}({', '.join(map('='.join, slots))})" for name, slots in self.facts)
        record = f": right in {self.right:,} of {self.cases:,} cases" if self.cases else ""
        return [self.pattern + record, *facts]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def reasons(
    index: FactIndex, patterns: Patterns, query: KnowledgeBase, answers: np.ndarray
) -> list[list[Reason]]:
    """The best reasons for each of ``answers`` to the first slot of ``query``."""
    kb, ballot = index.kb, new_ballot(index.graph)
    queries = index.queries(query, np.array([0]))
    found, votes = walk(index.graph, queries, 0, ballot)
    rows = rows_of(patterns, ballot.pattern_keys[: len(found)])[votes["pattern"]]
    given = list(zip(queries.role.tolist(), queries.entity.tolist(), strict=True))

    def name(role: int) -> str:
        """A role as a noun. A position alone would read as a number."""
        label = kb.vocabulary.roles[role].name
        return f"slot {label}" if kb.vocabulary.layout == "tuples" else label

    def a_fact(of: int, but: int = -1) -> str:
        """The fact of the slot ``of``, by what it shares with the query."""
        slots = [s for s in kb.slots_of(kb.fact[[of]]) if s != but]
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
        for i in (-precision.py_func(counts.T)).argsort(kind="stable")[:_REASONS]:
            text, slots = describe(votes[own[i]])
            facts = [kb.labels(fact) for fact in dict.fromkeys(kb.fact[slots])]
            chosen.append(Reason(text, int(counts[i, RIGHT]), int(counts[i, CASES]), facts))
        return chosen

    return [of(answer) for answer in answers]
