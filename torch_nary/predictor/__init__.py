"""Labels in, labels out: fitting, predicting, saving and loading."""

from torch_nary.predictor.fitting import fit
from torch_nary.predictor.one_step import complete
from torch_nary.predictor.predictor import Predictor, load
from torch_nary.predictor.tuning import tune

__all__ = ["Predictor", "complete", "fit", "load", "tune"]
