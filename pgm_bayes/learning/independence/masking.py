"""Links that were removed only because two columns say the same.

Sales are independent of Celsius given Fahrenheit, and of Fahrenheit given Celsius, though they
depend on both. Each removal rests on the link that the other takes away, so one of them must stay.
The same befalls a rounded copy, a label beside its code, and a total beside its parts. It is told
from the separating sets alone, so it needs no measure of how alike two columns are.
"""

import collections
import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import ndtri, xlogy

from pgm_bayes.learning.independence.tester import Tester
from pgm_bayes.runtime.arrays import Array

Pair = tuple[int, int]
# By pair, the smaller node first: the sets that separate it.
Separators = dict[Pair, list[list[int]]]


def pair_of(first: int, second: int) -> Pair:
    """Two nodes, the smaller first."""
    return (first, second) if first < second else (second, first)


class Masking:
    """Rejoins masked pairs in a skeleton's `joined`, and remembers which nodes stand in for others.

    `marginal_scores` has the normal score of each pair's test with nothing given. Only a dependence
    that chance would hardly give to any of the pairs, by Bonferroni's rule, can be masked.
    """

    def __init__(
        self,
        joined: Array,
        separators: Separators,
        tester: Tester,
        marginal_scores: Array,
        significance: float,
    ) -> None:
        self.joined = joined
        self.separators = separators
        self.tester = tester
        n_pairs = max(1, math.comb(len(joined), 2))
        self._is_clear = marginal_scores > -ndtri(significance / n_pairs)
        # By rejoined pair: each of its ends with a node that masked it all alone.
        self._twins: dict[Pair, list[Pair]] = {}
        self.stand_ins: dict[int, set[int]] = collections.defaultdict(set)

    def rejoin(self, removed: Iterable[Pair]) -> list[Pair]:
        """Of the pairs that were just removed, join again those that only masks separate.

        A pair that is rejoined carries the dependence for its stand-ins too.
        """
        clear = [pair for pair in removed if self._is_clear[pair]]
        masked = [pair for pair in clear if self.are_masks(pair, self.separators[pair])]
        rejoined = []
        for pair in sorted(masked, key=self._precedence):
            if self.are_masks(pair, self.separators[pair]):
                single_nodes = [nodes for nodes in self.separators[pair] if len(nodes) == 1]
                twins = [twin for nodes in single_nodes for twin in self._masks(pair, nodes)]
                self._twins.setdefault(pair, twins)
                self._note_stand_ins(twins)
                self.joined[pair] = self.joined[pair[::-1]] = True
                rejoined.append(pair)
        for pair in rejoined:
            del self.separators[pair]
        self.stand_ins.clear()
        for pair, twins in self._twins.items():
            if self.joined[pair]:
                self._note_stand_ins(twins)
        return rejoined

    def are_masks(self, pair: Pair, sets: list[list[int]]) -> bool:
        """Whether each of some sets that separate a pair holds a mask of one of its ends."""
        return all(next(self._masks(pair, nodes), None) for nodes in sets)

    def _masks(self, pair: Pair, nodes: list[int]) -> Iterator[Pair]:
        """Each (end, mask) in which the end, in the mask's place in the set, cuts the mask off."""
        for end, other in (pair, pair[::-1]):
            for node in nodes:
                cut_off = pair_of(node, other)
                if self.joined[cut_off] or not self._is_clear[cut_off]:
                    continue
                if any(self.joined[node, twin] for twin in self.stand_ins[other] - {end}):
                    continue
                swapped = {end, *nodes}
                separators = self.separators.get(cut_off, ())
                if any(end in theirs and swapped.issuperset(theirs) for theirs in separators):
                    yield end, node

    def _note_stand_ins(self, twins: list[Pair]) -> None:
        for first, second in twins:
            self.stand_ins[first].add(second)
            self.stand_ins[second].add(first)

    def _precedence(self, pair: Pair) -> tuple[int, float, list[str]]:
        """First what took a larger set to separate, as a total does, and then the most dependent."""
        size = min(map(len, self.separators[pair]))
        nothing = np.empty((1, 0), np.int64)
        chi_square, df = self.tester.run(pair[0], nothing, np.array(pair[1:]))[:, 0, 0]
        # About -2 ln p, however small p is. Of two equal statistics, that of fewer states wins.
        surprise = chi_square - df - xlogy(df, chi_square / max(df, 1))
        names = sorted(str(self.tester.counter.columns[node].name) for node in pair)
        return -size, -float(f"{surprise:.9g}"), names
