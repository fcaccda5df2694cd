"""Entity vectors with their labels, and the entities that are nearest to one."""

import numpy as np
import pandas as pd
import torch.nn.functional as F
from torch import Tensor

from torch_nary.context import Context
from torch_nary.data import KnowledgeBase, Vocabulary, clean
from torch_nary.errors import InputError, unknown
from torch_nary.evidence import in_words


def labelled(x: Tensor, vocabulary: Vocabulary) -> pd.DataFrame:
    """A row per entity: its label, its type, and its vector as ``x0``, ``x1``, ..."""
    vectors = pd.DataFrame(x.float().cpu().numpy()).add_prefix("x")
    types = np.array(vocabulary.types, object)[list(vocabulary.entity_types)]
    return pd.concat(
        [pd.DataFrame({"entity": vocabulary.entities, "type": types}), vectors], axis=1
    )


def nearest(
    x: Tensor, vocabulary: Vocabulary, label: str, k: int, kind: str | None
) -> pd.DataFrame:
    """The ``k`` other entities of a label's type whose vectors have the highest cosine with its."""
    entity = _find(vocabulary, clean(label), kind and clean(kind))
    others = vocabulary.candidates[vocabulary.entity_types[entity]]
    others = others[others != entity]
    best = F.cosine_similarity(x[others], x[entity, None]).cpu().topk(min(k, len(others)))
    names = [vocabulary.entities[other] for other in others[best.indices.numpy()]]
    return pd.DataFrame({"entity": names, "similarity": best.values.double().numpy()})


def _find(vocabulary: Vocabulary, label: str, kind: str | None) -> int:
    """``kind`` is a type, or the name of a role of that type."""
    kinds = {role.name: role.type for role in vocabulary.roles}
    kinds |= {name: i for i, name in enumerate(vocabulary.types)}
    if kind and kind not in kinds:
        raise unknown("type", kind, vocabulary.types)
    among = [kinds[kind]] if kind else range(len(vocabulary.types))
    keys = [(i, vocabulary.spellings(i, [label])[0]) for i in among]
    keys = [key for key in keys if key in vocabulary.entity_ids]
    if not keys:
        known = (vocabulary.entities[e] for i in among for e in vocabulary.candidates[i])
        raise unknown(kind or "entity", label, known)
    if len(keys) > 1:
        names = " and ".join(repr(vocabulary.types[i]) for i, _ in keys)
        raise InputError(f"{label!r} is known as {names}. Choose one with type= (--type).")
    return vocabulary.entity_ids[keys[0]]


def nearest_facts(context: Context, fact: KnowledgeBase, k: int) -> pd.DataFrame:
    """The ``k`` other facts of ``context`` with the highest cosine to the one of ``fact``."""
    if len(fact) != 1:
        raise InputError(f"Give one fact, as in facts.select([0]), not {len(fact):,}.")
    context, (fact,) = context.align(fact)
    known, vectors = context.facts, context.embedding_scorer.fact_vectors
    known = known.select(~known.among(fact) & known.expressible_in(context.train.vocabulary))
    similarity = F.cosine_similarity(vectors(known), vectors(context.checked(fact)))
    best = similarity.topk(min(k, len(known)))
    facts = [in_words(known.labels(i)) for i in best.indices.tolist()]
    return pd.DataFrame({"fact": facts, "similarity": best.values.numpy()})
