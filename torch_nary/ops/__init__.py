"""Tensors in, tensors out: the role matmul, queries and ranks."""

from torch_nary.ops.candidates import Candidates
from torch_nary.ops.dropout import dropout
from torch_nary.ops.l1 import l1_distance
from torch_nary.ops.normalize import normalize
from torch_nary.ops.pools import Picks, Pool
from torch_nary.ops.product import product
from torch_nary.ops.query import Query
from torch_nary.ops.rank import checked, rank
from torch_nary.ops.role_matmul import role_degree, role_matmul
from torch_nary.ops.rows import Rows
from torch_nary.ops.shard import Shard
from torch_nary.ops.softmax import logsumexp_and_mean
from torch_nary.ops.update import update_rows

__all__ = [
    "Candidates",
    "Picks",
    "Pool",
    "Query",
    "Rows",
    "Shard",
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
