"""Plain ``torch.nn.Module``s that need no trainer: the convs, encoders, heads and losses."""

from typing import TYPE_CHECKING

from torch_nary.lazy import late_names
from torch_nary.nn.encoders import Encoder, FeatureEncoder, LookupEncoder
from torch_nary.nn.ensemble import Ensemble
from torch_nary.nn.fact_graph import FactGraphEncoder
from torch_nary.nn.hcnet import HCNet
from torch_nary.nn.heads.bilinear import AutoSF, ComplEx
from torch_nary.nn.heads.binary import BinaryHead, Clique
from torch_nary.nn.heads.correlate import CoRelatE
from torch_nary.nn.heads.distmult import DistMult
from torch_nary.nn.heads.gm_transh import GmTransH
from torch_nary.nn.heads.gran import GRAN
from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.hype import HypE
from torch_nary.nn.heads.m_transh import MTransH
from torch_nary.nn.heads.ntn import NTN
from torch_nary.nn.heads.ram import RAM
from torch_nary.nn.heads.slot_mixer import SlotMixer
from torch_nary.nn.heads.stare import StarEDecoder
from torch_nary.nn.heads.translations import RotatE, TransE, TransH, TransR
from torch_nary.nn.heads.triplere import TripleRE
from torch_nary.nn.joint_loss import JointLoss
from torch_nary.nn.losses import (
    BinaryCrossEntropyLoss,
    ContrastiveBatch,
    Loss,
    MarginLoss,
    RelationPredictionLoss,
    SelfAdversarialLoss,
    SoftmaxLoss,
)
from torch_nary.nn.model import Model
from torch_nary.nn.node_piece import NodePiece
from torch_nary.nn.sharded import ShardedEncoder
from torch_nary.nn.slots import Facts, OpenFacts
from torch_nary.nn.stare import StarEEncoder
from torch_nary.ops import Query

if TYPE_CHECKING:
    from torch_nary.nn.conditional_conv import ConditionalConv
    from torch_nary.nn.role_conv import RoleConv

# Only the convs need PyG.
__getattr__ = late_names(__name__, {"RoleConv": "role_conv", "ConditionalConv": "conditional_conv"})

Rivals = ContrastiveBatch
"""Another name for :class:`ContrastiveBatch`."""

__all__ = [
    "GRAN",
    "NTN",
    "RAM",
    "AutoSF",
    "BinaryCrossEntropyLoss",
    "BinaryHead",
    "Clique",
    "CoRelatE",
    "ComplEx",
    "ConditionalConv",
    "ContrastiveBatch",
    "DistMult",
    "Encoder",
    "Ensemble",
    "FactGraphEncoder",
    "Facts",
    "FeatureEncoder",
    "GmTransH",
    "HCNet",
    "Head",
    "HypE",
    "JointLoss",
    "LookupEncoder",
    "Loss",
    "MTransH",
    "MarginLoss",
    "Model",
    "NodePiece",
    "OpenFacts",
    "Query",
    "RelationPredictionLoss",
    "Rivals",
    "RoleConv",
    "RotatE",
    "SelfAdversarialLoss",
    "ShardedEncoder",
    "SlotMixer",
    "SoftmaxLoss",
    "StarEDecoder",
    "StarEEncoder",
    "TransE",
    "TransH",
    "TransR",
    "TripleRE",
]
