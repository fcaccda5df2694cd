"""A trained model remembers its labels, and meets other facts by them."""

from dataclasses import replace

from torch_nary.context.new_entities import is_inductive
from torch_nary.data import KnowledgeBase, Vocabulary, share_vocabulary
from torch_nary.data.clique import pair_label, role_pairs
from torch_nary.data.splits import check_overlap
from torch_nary.errors import InputError, quoted
from torch_nary.nn import BinaryHead, Clique, Encoder, FeatureEncoder, Head, LookupEncoder, Model


def remember_labels(model: Model, vocabulary: Vocabulary) -> None:
    """Gives the labels to each encoder and head that has none, so that it keeps them if reused."""
    for part in model.modules():
        if isinstance(part, Encoder | Head) and part.vocabulary is None:
            part.vocabulary = vocabulary


def in_ids_of(model: Model, *parts: KnowledgeBase) -> list[KnowledgeBase]:
    """The facts on one vocabulary, which is the model's as far as its parts have been trained.

    A label that such a part has no weights for is refused.
    """
    parts = tuple(share_vocabulary(*parts))
    if (vocabulary := _labels_of(model, parts[0])) is parts[0].vocabulary:
        return list(parts)
    _, *matched = share_vocabulary(KnowledgeBase.empty(vocabulary), *parts)
    grown = matched[0].vocabulary
    for kind, old, new in (
        ("relations", vocabulary.relations, grown.relations),
        ("roles", vocabulary.roles, [role.name for role in grown.roles]),
        ("entities", vocabulary.entities, grown.entities),
    ):
        if len(new) > len(old):
            raise InputError(
                f"This model has been trained, and has no weights for {len(new) - len(old):,} of "
                f"these facts' {kind}, such as {quoted(new[len(old)])}. Train on with "
                "fit(start=predictor), or give the facts to add_facts."
            )
    return [kb.with_vocabulary(vocabulary) for kb in matched]


def check_related(
    model: Model | str, train: KnowledgeBase, other: KnowledgeBase, name: str
) -> None:
    """Refuses facts that have next to nothing in common with train, unless features stand in."""
    if isinstance(model, str) or not any(isinstance(m, FeatureEncoder) for m in model.modules()):
        check_overlap(train, other, name)


def _labels_of(model: Model, kb: KnowledgeBase) -> Vocabulary:
    """The relations and roles that the model's weights stand for, with the entities likewise."""
    encoders = [part for part in model.encoder.modules() if isinstance(part, Encoder)]
    heads = [model.head, *(member.head for member in model.members)]
    plain = (LookupEncoder, FeatureEncoder)  # These know nothing of roles.
    by_role = [*heads, *(encoder for encoder in encoders if not isinstance(encoder, plain))]
    roles = next((part.vocabulary for part in by_role if part.vocabulary), kb.vocabulary)
    entities = kb.vocabulary
    for encoder in encoders:
        innermost = sum(isinstance(part, Encoder) for part in encoder.modules()) == 1
        if innermost and (vocabulary := encoder.vocabulary) and vocabulary is not kb.vocabulary:
            entities = entities if is_inductive(encoder, vocabulary) else vocabulary
            break
    if roles is entities or roles == entities:
        return roles
    if strange := set(entities.types) - set(roles.types):
        raise InputError(
            f"This model's head has no role for entities of the type {strange.pop()!r}."
        )
    kinds = [roles.types.index(name) for name in entities.types]
    types = tuple(kinds[kind] for kind in entities.entity_types)
    return replace(roles, entities=entities.entities, entity_types=types)


def over_facts(model: Model, triples: KnowledgeBase, facts: KnowledgeBase) -> Model:
    """A model that was fitted on some facts' ``star_to_clique``, as a model of those facts."""
    if not isinstance(model.head, BinaryHead):
        raise InputError(f"{type(model.head).__name__} takes any arity: fit it on the facts.")
    by_label = {pair_label(facts.vocabulary, pair): pair for pair in role_pairs(facts)}
    known = triples.vocabulary
    if known.entities != facts.vocabulary.entities or not by_label.keys() & set(known.relations):
        raise InputError("The model was not fitted on the star_to_clique() of these facts.")
    pairs = [by_label.get(name, (-1, 0, 0)) for name in known.relations]
    head = Clique(model.head, facts.num_roles, pairs).to(next(model.parameters()).device)
    head.vocabulary = facts.vocabulary
    return Model(model.encoder, head, model.loss)
