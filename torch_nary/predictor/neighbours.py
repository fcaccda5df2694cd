"""Entity vectors with their labels, and the entities that are nearest to one."""

import numpy as np
import pandas as pd
import torch.nn.functional as F
from torch import Tensor

from torch_nary.data import Vocabulary, clean
from torch_nary.errors import InputError, unknown


def labelled(x: Tensor, words: Vocabulary) -> pd.DataFrame:
    """A row per entity: its label, its type, and its vector as ``x0``, ``x1``, ..."""
    vectors = pd.DataFrame(x.float().cpu().numpy()).add_prefix("x")
    types = np.array(words.types, object)[list(words.entity_types)]
    return pd.concat([pd.DataFrame({"entity": words.entities, "type": types}), vectors], axis=1)


def nearest(x: Tensor, words: Vocabulary, label: str, k: int, kind: str | None) -> pd.DataFrame:
    """The ``k`` other entities of a label's type whose vectors have the highest cosine with its."""
    entity = _find(words, clean(label), kind and clean(kind))
    others = words.candidates[words.entity_types[entity]]
    others = others[others != entity]
    best = F.cosine_similarity(x[others], x[entity, None]).cpu().topk(min(k, len(others)))
    names = [words.entities[other] for other in others[best.indices.numpy()]]
    return pd.DataFrame({"entity": names, "similarity": best.values.double().numpy()})


def _find(words: Vocabulary, label: str, kind: str | None) -> int:
    """``kind`` is a type, or the name of a role of that type."""
    kinds = {role.name: role.type for role in words.roles}
    kinds |= {name: i for i, name in enumerate(words.types)}
    if kind and kind not in kinds:
        raise unknown("type", kind, words.types)
    among = [kinds[kind]] if kind else range(len(words.types))
    keys = [key for i in among if (key := (i, words.spelling(i, label))) in words.entity_ids]
    if not keys:
        known = (words.entities[e] for i in among for e in words.candidates[i])
        raise unknown(kind or "entity", label, known)
    if len(keys) > 1:
        names = " and ".join(repr(words.types[i]) for i, _ in keys)
        raise InputError(f"{label!r} is known as {names}. Choose one with type= (--type).")
    return words.entity_ids[keys[0]]
