"""Local scores for a search that asks for one family at a time, as a user's does."""

import collections
import math
from collections.abc import Sequence

from pgm_bayes.learning.scoring.scorer import Scorer

_Family = tuple[int, frozenset[int]]  # A node and its parents.
# Scans are forgotten once they hold this many scores, to bound the memory.
MOST_SCANNED = 2**21


class LocalScores:
    """Remembers scores, and scans ahead as the built-in searches do.

    A search tries one candidate after another beside the same parents, and one pass over the rows
    scores them all. That pass is made where the questions look like a search's: for a first parent,
    for one more after a scanned family, and for a second candidate beside any parents.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self._known: dict[_Family, float] = {}
        self._scans: dict[_Family, list[float]] = {}
        self._n_extensions: collections.Counter[_Family] = collections.Counter()

    def score(self, node: int, parents: Sequence[int]) -> float:
        """The score of a node under distinct parents."""
        family = node, frozenset(parents)
        score = self._known.get(family)
        if score is None:
            score = self._scanned(node, family[1], parents)
        if score is None:
            (score,) = self.scorer.scores([(*sorted(parents), node)])
            self._known[family] = score
        return score

    def additions(self, node: int, parents: Sequence[int]) -> dict[int, float]:
        """The scores that a scan has given for one more parent beside these, if there was a scan."""
        scan = self._scans.get((node, frozenset(parents)), ())
        scores = {added: score for added, score in enumerate(scan) if score > -math.inf}
        for member in (node, *parents):
            scores.pop(member, None)
        return scores

    def _scanned(self, node: int, members: frozenset[int], parents: Sequence[int]) -> float | None:
        if not self.scorer.scans_exactly:
            return None
        bases = []
        for added in reversed(parents):  # A new parent is most often given last.
            base = node, members - {added}
            if base in self._scans:
                return _finite(self._scans[base][added])
            bases.append((base, added))
        for base, added in bases:
            self._n_extensions[base] += 1
            grows_a_scan = any((node, base[1] - {parent}) in self._scans for parent in base[1])
            is_likely_to_pay = not base[1] or grows_a_scan or self._n_extensions[base] > 1
            if is_likely_to_pay and self.scorer.fits((*base[1], node)):
                return _finite(self._scan(base)[added])
        return None

    def _scan(self, base: _Family) -> list[float]:
        node, parents = base
        if not self._scans:
            self.scorer.keep_rows_packed()
        if len(self._scans) * len(self.scorer.slots) > MOST_SCANNED:
            self._scans.clear()
        scores: list[float] = self.scorer.neighbour_scores([(*sorted(parents), node)])[0].tolist()
        self._scans[base] = scores
        self._known.setdefault(base, scores[node])
        for parent in parents:
            self._known.setdefault((node, parents - {parent}), scores[parent])
        return scores


def _finite(score: float) -> float | None:
    """A scan has minus infinity for a family that no built-in search would try. It has a score too."""
    return None if score == -math.inf else score
