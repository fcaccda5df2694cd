"""How far the probability of `predict`'s first answer is from how often it is right."""

import numpy as np

from torch_nary.evaluate.calibration import reliability

QUERIES = 1000


def calibration_error(predictor, test, partial):
    """The expected calibration error over ten equally full bins of test queries.

    A partial query keeps one visible slot out of several. A query whose answer is already known for
    its slots is not asked, since `predict` does not offer that answer.
    """
    rng, said, right = np.random.default_rng(0), [], []
    slots = np.flatnonzero(test.arity[test.fact] > (2 if partial else 1))
    for slot in rng.permutation(slots)[: 10 * QUERIES]:
        fact = test.fact[slot]
        given = np.setdiff1d(test.slots_of(np.array([fact])), slot)
        given = rng.choice(given, 1) if partial else given
        relation, labels = test.labels(fact)
        role, answer = labels[slot - test.ptr[fact]]
        best = predictor.predict(relation, role, [labels[s] for s in given - test.ptr[fact]], k=1)
        if answer in best.attrs["left_out"]:
            continue
        said.append(best.probability[0])
        right.append(best.entity[0] == answer)
        if len(said) == QUERIES:
            break
    if len(said) < QUERIES / 4:
        return np.nan
    return np.abs(np.diff(reliability(np.array(said), np.array(right)))).mean()
