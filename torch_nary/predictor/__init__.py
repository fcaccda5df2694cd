"""Labels in, labels out: fitting, predicting, saving and loading."""

from torch_nary.predictor.fit import fit
from torch_nary.predictor.predictor import Predictor, load

__all__ = ["Predictor", "fit", "load"]
