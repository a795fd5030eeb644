"""Giving a trained network the counted class table, so that a row with no values gets the prior.

Multiplying a (class, state) table by any g(state), and normalising it again, changes no posterior
of a row that has the state. But the normalising sums move the class's table. With d the state's
log-odds less their mean, ln g = tilt · d - narrowing · |d|² / 2. Narrowing is needed only where
attributes have large effects that cancel.
"""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
from scipy.special import log_softmax

from pgm_bayes.runtime.arrays import Array

_NARROWINGS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_CLOSE_ENOUGH = 1e-4
_RIDGE = 1e-7
_LEAST_LOG = -60.0


def with_class_table(
    own: Array, wanted: Array, tables: Sequence[Array], counts: Sequence[Array]
) -> tuple[Array, list[Array]]:
    """The class's table as near to `wanted` as can be, and its children's. All are logarithms.

    `counts` are the weights of each child's states.
    """
    logs = np.concatenate(tables, axis=1)
    odds = np.concatenate(list(map(_centred_odds, tables, counts)), axis=1)
    sizes = [table.shape[1] for table in tables]
    starts = np.cumsum([0, *sizes[:-1]])

    def moved(tilt: Array, narrowed: Array) -> tuple[Array, Array]:
        values = narrowed + tilt @ odds
        tops = np.maximum.reduceat(values, starts, axis=1)
        terms = np.exp(values - tops.repeat(sizes, axis=1))
        log_sums = tops + np.log(np.add.reduceat(terms, starts, axis=1))
        return log_softmax(own + log_sums.sum(axis=1)), values - log_sums.repeat(sizes, axis=1)

    def distance(tilt: Array, narrowed: Array) -> tuple[float, Array]:
        marginal, children = moved(tilt, narrowed)
        gaps = marginal - wanted - (marginal - wanted).mean()
        gradient = odds @ (gaps @ np.exp(children)) + _RIDGE * tilt
        return float(gaps @ gaps + _RIDGE * tilt @ tilt) / 2, gradient

    trials = []
    for narrowing in _NARROWINGS:
        narrowed = logs - narrowing * (odds**2).sum(axis=0) / 2
        bounds = [(-1 - 2 * narrowing, 1 + 2 * narrowing)] * len(own)
        found = scipy.optimize.minimize(
            distance,
            np.zeros(len(own)),
            (narrowed,),
            jac=True,
            bounds=bounds,
            options={"maxiter": 60},
        )
        trials.append((found.fun, moved(found.x, narrowed)))
        # Narrowing distorts the tables, so it stops once it has ceased to help.
        if found.fun < _CLOSE_ENOUGH * len(own) or found.fun > trials[0][0]:
            break
    marginal, children = min(trials, key=lambda trial: trial[0])[1]
    # A state that all classes make very rare is raised in all alike, so that its odds survive.
    children += np.maximum(_LEAST_LOG - children.max(axis=0), 0)
    return marginal, np.split(children, starts[1:], axis=1)


def _centred_odds(table: Array, counts: Array) -> Array:
    odds = table - table.mean(axis=0)
    return odds - (odds @ counts / counts.sum())[:, None]  # type: ignore[no-any-return]
