"""Plain ``torch.nn.Module``s that need no trainer: the conv, encoders, heads and losses."""

from torch_nary.nn.encoders import Encoder, FactGraphEncoder, LookupEncoder
from torch_nary.nn.ensemble import Ensemble
from torch_nary.nn.heads.correlate import CoRelatE
from torch_nary.nn.heads.distmult import DistMult
from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.m_transh import MTransH
from torch_nary.nn.heads.slot_mixer import SlotMixer
from torch_nary.nn.heads.triplere import TripleRE
from torch_nary.nn.joint_loss import JointLoss
from torch_nary.nn.losses import (
    BinaryCrossEntropyLoss,
    Loss,
    MarginLoss,
    Rivals,
    SelfAdversarialLoss,
    SoftmaxLoss,
)
from torch_nary.nn.model import Model
from torch_nary.nn.role_conv import RoleConv
from torch_nary.nn.slots import Facts, OpenFacts
from torch_nary.ops import Query

__all__ = [
    "BinaryCrossEntropyLoss",
    "CoRelatE",
    "DistMult",
    "Encoder",
    "Ensemble",
    "FactGraphEncoder",
    "Facts",
    "Head",
    "JointLoss",
    "LookupEncoder",
    "Loss",
    "MTransH",
    "MarginLoss",
    "Model",
    "OpenFacts",
    "Query",
    "Rivals",
    "RoleConv",
    "SelfAdversarialLoss",
    "SlotMixer",
    "SoftmaxLoss",
    "TripleRE",
]
