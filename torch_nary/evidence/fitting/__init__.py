"""Training a model together with its evidence, on the training facts alone.

A reranker must see how the model errs on facts that it has not learnt. So it is fitted on lists of
candidates for the slices that trials held out. What needs no vectors hides one fact at a time.
"""

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.fitting.effort import Effort
from torch_nary.evidence.fitting.graph import GraphFitting
from torch_nary.evidence.fitting.table import TableFitting, counts_alone
from torch_nary.nn import Model
from torch_nary.train import Callback, Settings


def train_with_evidence(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase,
    settings: Settings,
    seed: int,
    callback: Callback,
    effort: Effort,
    novice: Model | None = None,
    earlier: Evidence | None = None,
) -> Evidence:
    """Trains ``model`` in place, as :func:`~torch_nary.train.train` does, and fits its evidence.

    A model that has been trained before cannot stand trial. A graph then keeps the reranker of the
    ``earlier`` evidence, if there is any. Otherwise the trials go to the untrained ``novice``.
    """
    job = (model, novice or model, kb.unique(), valid, settings, seed, callback)
    if not kb.is_table or not effort.counted:
        return GraphFitting(*job).run(effort, earlier)
    return TableFitting(*job).run(effort) if model.members else counts_alone(kb)
