"""A table whose columns act together, and an `AutoClassifier` that has learned it."""

import copy
import functools
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

import pgm_bayes as pb
from pgm_bayes.classifiers.contract.classifier import set_state, state_of


def joined_table(n_rows, seed):
    """The attributes, the class, and its true posteriors.

    The sign of dose × age decides between two classes. Blanks in the level tell the third, and
    those in the ward tell nothing.
    """
    rng = np.random.default_rng(seed)
    dose, age, level, noise = rng.normal(size=(4, n_rows))
    is_measured = rng.random(n_rows) < 0.7
    together = 1.5 * np.sign(dose * age)
    truth = softmax([together, -together, np.where(is_measured, level - 1, 1.5)], axis=0).T
    classes = (rng.random((n_rows, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    X = pd.DataFrame(
        {
            "dose": dose,
            "age": 50 + 10 * age,
            "level": np.where(is_measured, level, np.nan),
            "ward": rng.choice(np.array(["east", "west", "north", None]), n_rows),
            "noise": noise,
        }
    )
    return X, pd.Series(np.array(["p", "q", "r"])[classes], name="y"), truth


@functools.cache
def boosted_model(is_alone=False):
    """Alone, it has only the star and its tables, as after a fit on many more rows."""
    if not is_alone:
        return pb.AutoClassifier().fit(*joined_table(1500, 0)[:2])
    model = copy.copy(boosted_model())
    state = state_of(model)
    pool = state.mixture.pool
    pool = pool._replace(groups=[pool.groups[0]._replace(weight=1.0)])
    mixture = replace(state.mixture, networks=state.mixture.networks[:1], pool=pool)
    set_state(model, replace(state, mixture=mixture))
    return model
