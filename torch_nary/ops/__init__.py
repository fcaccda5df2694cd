"""Tensors in, tensors out: the role matmul, queries and ranks."""

from torch_nary.ops.l1 import l1_distance
from torch_nary.ops.product import product
from torch_nary.ops.query import Query
from torch_nary.ops.rank import rank
from torch_nary.ops.role_matmul import role_degree, role_matmul

__all__ = ["Query", "l1_distance", "product", "rank", "role_degree", "role_matmul"]
