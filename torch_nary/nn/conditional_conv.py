"""The query-conditioned graph convolution, as a layer of PyG."""

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from torch_nary.nn.conditional_layer import ConditionalLayer


class ConditionalConv(ConditionalLayer, MessagePassing):
    r"""Passes messages between the entities of each fact, with gates set by roles and by a query.

    A slot :math:`s` sends :math:`\mathbf{p}_s = w_s \mathbf{a}_{\rho(s)} \circ \mathbf{x}_{e(s)}`.
    With :math:`t` and :math:`u` running over the other slots of its fact,

    .. math::
        \mathbf{m}_i = \sum_{s:\, e(s) = i} w_s \mathbf{b}_{\rho(s)} \circ
        \Big(\sum_t \mathbf{p}_t + \sum_{t < u} \mathbf{p}_t \circ \mathbf{p}_u\Big), \qquad
        \mathbf{x}'_i = \mathbf{x}_i + \mathrm{ReLU}\big(\mathrm{LN}\big(
        [\mathbf{x}_i, (1 + \mathbf{q} \mathbf{G}) \circ \mathbf{m}_i] \mathbf{W}
        + \mathbf{q} \mathbf{S} + \mathbf{c}\big)\big)

    A gate :math:`\mathbf{a}_\rho` or :math:`\mathbf{b}_\rho` is a part that all roles share plus
    the role's own, so weight decay draws rare roles towards the common ones.

    On triples this is NBFNet's DistMult message. On wider facts it keeps the first two orders of
    HCNet's product, which then cannot overflow.

    Args:
        channels: The width of the entities' states.
        num_roles: The number of roles.
        query_channels: The width of a query's vector :math:`\mathbf{q}`, if it is another.

    Shapes:
        - **input:** states :math:`(N, F)`; slots :math:`(2, S)`, each an entity and a fact, in any
          order; roles :math:`(S)`; queries :math:`(B, F_q)`; each entity's query :math:`(N)`;
          optionally the slots' weights :math:`(S)`, of which a zero acts as a deleted slot.
        - **output:** :math:`(N, F)`
    """

    def __init__(self, channels: int, num_roles: int, query_channels: int | None = None) -> None:
        super().__init__(channels, num_roles, query_channels, aggr="sum", node_dim=0)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        role: Tensor,
        query: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Runs the layer. Without ``batch``, all entities belong to the one ``query``."""
        if self.explain:
            scale = torch.ones_like(role, dtype=self.weight.dtype)
            scale = scale if edge_weight is None else edge_weight
            edge_weight = MessagePassing.explain_message(self, scale, None)
        return super().forward(x, edge_index, role, query, batch, edge_weight)
