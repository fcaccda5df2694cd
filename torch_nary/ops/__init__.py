"""Operations on tensors that run on any device. Their fast kernels are in ``cpu`` and ``cuda``."""

from torch_nary.ops.candidates import AnyCandidates, PerQueryCandidates, SharedCandidates
from torch_nary.ops.functional import dropout, normalize
from torch_nary.ops.l1 import l1_distance
from torch_nary.ops.product import product
from torch_nary.ops.query import Query
from torch_nary.ops.rank import Candidates, checked, rank
from torch_nary.ops.role_matmul import role_degree, role_matmul
from torch_nary.ops.rows import TableRows, update_rows
from torch_nary.ops.shard import Shard
from torch_nary.ops.softmax import logsumexp_and_mean

__all__ = [
    "AnyCandidates",
    "Candidates",
    "PerQueryCandidates",
    "Query",
    "Shard",
    "SharedCandidates",
    "TableRows",
    "checked",
    "dropout",
    "l1_distance",
    "logsumexp_and_mean",
    "normalize",
    "product",
    "rank",
    "role_degree",
    "role_matmul",
    "update_rows",
]
