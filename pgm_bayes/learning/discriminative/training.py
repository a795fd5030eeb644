"""Choosing the penalty on held-out rows, and training the tables.

References: Roos and others (2005), On discriminative Bayesian network classifiers and logistic
regression; Zaidi and others (2017), Efficient parameter learning of Bayesian network classifiers.
"""

import itertools
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
from threadpoolctl import threadpool_limits

from pgm_bayes.data.encoded import Encoded, sample_positions
from pgm_bayes.learning.discriminative.columns import Coarse, coarsened, finely_binned
from pgm_bayes.learning.discriminative.design import Design
from pgm_bayes.learning.discriminative.objective import Objective, Preconditioner
from pgm_bayes.learning.discriminative.tables import counted_tables, normalised_tables
from pgm_bayes.learning.folds import Fold
from pgm_bayes.learning.parameters.fit import Estimator, checked_fitters
from pgm_bayes.learning.parameters.structure import Structure
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads

# Penalties are the first number times a power of the second, between these exponents.
_FIRST_PENALTY, _STEP = 10.0, 3.0
_LEAST_EXPONENT, _MOST_EXPONENT = -7, 8
_POWERS = (0.0, 0.25, 0.5, 1.0)
# A held-out row's loss is at most -ln of this, so that one outlier cannot decide.
_FLOOR = 1e-4
# Rows are sampled so that rows × tables, and rows × classes, stay below these.
_MOST_ENTRIES, _MOST_LOGITS = 2**26, 2**24


class Trained(NamedTuple):
    """A trained network, and what was found on the way."""

    network: Network
    held_out: Array  # (class, row): log posteriors of the folds' held-out rows, less a constant
    coarse: Coarse


class _Setting(NamedTuple):
    power: float  # Of the counted tables, toward which the penalty shrinks.
    exponent: int

    @property
    def penalty(self) -> float:
        return _FIRST_PENALTY * _STEP**self.exponent


class _Trial(NamedTuple):
    loss: float
    setting: _Setting
    coefficients: list[Array]  # By fold.
    logits: Array


def train(
    rows: Encoded,
    structure: Structure,
    estimator: Estimator,
    folds: Sequence[Fold],
    *,
    missing_as_state: bool,
    n_jobs: int | None,
    deadline: float = math.inf,
) -> Trained:
    """Bin the continuous columns, and train a structure whose class is column 0."""
    fine = finely_binned(rows, structure.parents, missing_as_state)
    (fitter,) = checked_fitters(fine.columns, [structure])
    # One thread keeps the rounding, and so the result, the same on every machine's thread count.
    with threadpool_limits(1, "blas"):
        design = Design(fine, coarsened(fine), structure.parents)
        labelled = _affordable(design, np.flatnonzero(fine.known(0)))
        preconditioner = Preconditioner(design, labelled)
        halfway = (time.monotonic() + deadline) / 2
        best = _Selection(design, estimator, folds, preconditioner, n_jobs, halfway).best()
        counted = counted_tables(design, estimator, None)
        centre = counted.centre(best.setting.power)
        coefficients = Objective(design, labelled).maximum(
            centre,
            best.setting.penalty,
            np.mean(best.coefficients, axis=0),
            preconditioner,
            deadline,
        )
        tables = normalised_tables(design, counted, centre + design.features @ coefficients)
    network = fitter.network(tables)
    network.notes = nx.DiGraph() if structure.notes is None else structure.notes.copy()
    network.notes.graph.update(
        training="discriminative", penalty=best.setting.penalty, power=best.setting.power
    )
    return Trained(network, best.logits.T, design.coarse)


def _affordable(design: Design, rows: Array) -> Array:
    most = min(_MOST_ENTRIES // len(design.terms), _MOST_LOGITS // design.n_classes)
    return rows[sample_positions(len(rows), most)]


class _Selection:
    """Walks downhill on the held-out loss: along the penalty, and then along the power."""

    def __init__(
        self,
        design: Design,
        estimator: Estimator,
        folds: Sequence[Fold],
        preconditioner: Preconditioner,
        n_jobs: int | None,
        deadline: float,
    ) -> None:
        self.preconditioner = preconditioner
        self.n_jobs = n_jobs
        self.deadline = deadline
        self.counted = [counted_tables(design, estimator, fold.seen) for fold in folds]
        self.seen = [Objective(design, _affordable(design, fold.seen)) for fold in folds]
        self.held_out = [Objective(design, fold.held_out) for fold in folds]
        self.zeros = np.zeros((design.features.shape[1], design.n_classes))
        self.steps = progress(itertools.count(), "Choosing the penalty")

    def best(self) -> _Trial:
        if not self.seen:
            return _Trial(0.0, _Setting(1.0, 0), [self.zeros], self.zeros[:0])
        best = self._along_penalty(
            self._trial(_Setting(_POWERS[0], 0), [self.zeros] * len(self.seen))
        )
        for power in _POWERS[1:]:
            if time.monotonic() > self.deadline:
                break
            trial = self._trial(best.setting._replace(power=power), best.coefficients)
            if trial.loss >= best.loss:
                break
            best = self._along_penalty(trial, directions=(1,))
        return best

    def _along_penalty(self, best: _Trial, directions: Sequence[int] = (-1, 1)) -> _Trial:
        first = best
        for direction in directions:
            while time.monotonic() < self.deadline:
                exponent = best.setting.exponent + direction
                if not _LEAST_EXPONENT <= exponent <= _MOST_EXPONENT:
                    break
                trial = self._trial(best.setting._replace(exponent=exponent), best.coefficients)
                if trial.loss >= best.loss:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _trial(self, setting: _Setting, starts: list[Array]) -> _Trial:
        def run(at: int) -> tuple[float, Array, Array]:
            centre = self.counted[at].centre(setting.power)
            coefficients = self.seen[at].maximum(
                centre, setting.penalty, starts[at], self.preconditioner, self.deadline
            )
            unseen = self.held_out[at]
            logits = unseen.logits(centre, coefficients)
            own = softmax(logits.T.copy()).T[unseen.truth]
            return -float(unseen.weights @ np.log(own + _FLOOR)), coefficients, logits

        next(self.steps)
        losses, coefficients, logits = zip(*in_threads(run, range(len(starts)), self.n_jobs))
        return _Trial(sum(losses), setting, list(coefficients), np.concatenate(logits))
