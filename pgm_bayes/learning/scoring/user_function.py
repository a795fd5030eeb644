"""A user's own local score."""

import inspect
import math
from collections.abc import Callable, Sequence

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import PgmBayesError, listed, shown
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.threads import row_blocks

_BATCH_CELLS = 2**22


class FunctionScorer(Scorer):
    """A function of one family's counts. It is called once per family, with sorted parents."""

    def __init__(self, counter: Counter, function: Callable[..., float], unit: float = 1.0) -> None:
        super().__init__(counter, unit)
        self.function = function
        self._names = counter.names
        self._keywords = _accepted_keywords(function)
        self._known: dict[Scope, float] = {}

    def local_score(self, family: Scope, statistics: Array) -> float:
        order = np.argsort(family[:-1]).tolist()
        counts = (
            statistics.transpose(*order, -1) * self.unit
        )  # A copy, which the function may change.
        node = self._names[family[-1]]
        parents = tuple(self._names[family[axis]] for axis in order)
        names = {"node": node, "parents": parents}
        score = self.function(counts, **{key: names[key] for key in self._keywords})
        if np.ndim(score) or np.asarray(score).dtype.kind not in "iuf" or not score < math.inf:
            raise PgmBayesError(
                f"The criterion gave {shown(score)} for {shown(node)} with the parents "
                f"[{listed(parents)}]. It must give one number, or -inf to rule a family out."
            )
        return float(score)

    def scores(self, families: Sequence[Scope]) -> list[float]:
        families = [(*sorted(family[:-1]), family[-1]) for family in families]
        new = [family for family in dict.fromkeys(families) if family not in self._known]
        largest = max(map(self.counter.cells, new), default=1)
        for batch in row_blocks(len(new), _BATCH_CELLS // largest):
            counts = self.counter.count(new[batch])
            self._known.update(zip(new[batch], map(self.local_score, new[batch], counts)))
        return [self._known[family] for family in families]


def _accepted_keywords(function: Callable[..., float]) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return []
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    named = [parameter.name for parameter in parameters[1:]]
    return [key for key in ("node", "parents") if takes_any or key in named]
