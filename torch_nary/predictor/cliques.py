"""A model that was fitted on ``star_to_clique``, on the facts behind those triples."""

from torch_nary.data import KnowledgeBase
from torch_nary.data.clique import pair_label, role_pairs
from torch_nary.errors import InputError
from torch_nary.nn import BinaryHead, Clique, Model


def over_facts(model: Model, triples: KnowledgeBase, facts: KnowledgeBase) -> Model:
    """The same weights under a :class:`~torch_nary.nn.Clique`."""
    if not isinstance(model.head, BinaryHead):
        raise InputError(f"{type(model.head).__name__} takes any arity: fit it on the facts.")
    by_label = {pair_label(facts.vocabulary, pair): pair for pair in role_pairs(facts)}
    known = triples.vocabulary
    if known.entities != facts.vocabulary.entities or not by_label.keys() & set(known.relations):
        raise InputError("The model was not fitted on the star_to_clique() of these facts.")
    pairs = [by_label.get(name, (-1, 0, 0)) for name in known.relations]
    head = Clique(model.head, facts.num_roles, pairs).to(next(model.parameters()).device)
    return Model(model.encoder, head, model.loss)
