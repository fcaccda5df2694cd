"""The base class of the heads that score only triples."""

from torch import Tensor

from torch_nary.errors import InputError
from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, cuda


class BinaryHead(Head):
    """A head for triples. Relation ``r`` has its subject in role ``2r`` and its object in the next.

    :class:`Clique` runs one on facts of any arity.
    """

    binary = True

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        """How the other entity is scored, from the given one's vector ``[B, dim]``.

        ``forward``, of shape ``[B, 1]``, is true where the subject is given and the object open.
        """
        raise NotImplementedError

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        relation, open_role, _, role = facts
        if len(x) != len(relation) or (
            not cuda.recording(x) and ((role // 2 != relation) | (role ^ 1 != open_role)).any()
        ):
            raise InputError(
                f"{type(self).__name__} scores triples only. Convert other facts with "
                "KnowledgeBase.star_to_clique, or wrap the head in torch_nary.nn.Clique."
            )
        return self.link(x, relation, (open_role % 2 == 1)[:, None])
