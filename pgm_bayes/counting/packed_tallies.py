"""TAN's counts of all pairs, in the form in which a pickle holds them."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pgm_bayes.runtime.arrays import Array


class PackedTallies(NamedTuple):
    """Each attribute's (class, own slot, every slot) counts, stacked and deflated.

    The counts of attribute against attribute are symmetric, so only their upper triangle is kept.
    """

    content: bytes
    dtype: str
    n_classes: int
    slots: list[int]  # By attribute.

    @classmethod
    def of(cls, tallies: Sequence[Array]) -> Self:
        """Pack the tallies."""
        stacked = np.concatenate(tallies, axis=1)
        n_classes = len(stacked)
        stacked[..., n_classes:] = np.triu(stacked[..., n_classes:])
        content = zlib.compress(stacked.tobytes(), 1)
        return cls(content, stacked.dtype.str, n_classes, [tally.shape[1] for tally in tallies])

    def unpacked(self) -> list[Array]:
        """The tallies as they were."""
        stacked = np.frombuffer(zlib.decompress(self.content), self.dtype)
        stacked = stacked.reshape(self.n_classes, sum(self.slots), -1).copy()
        pairs = stacked[..., self.n_classes :]
        pairs += np.triu(pairs, 1).swapaxes(1, 2)
        return np.split(stacked, np.cumsum(self.slots)[:-1], axis=1)


def narrowed(counts: Array) -> Array:
    """Whole counts in the smallest type that holds them; others as they are."""
    if not 0 <= counts.min() <= counts.max() < 2**32:
        return counts
    narrow = counts.astype(np.min_scalar_type(int(counts.max())))
    return narrow if np.array_equal(narrow, counts) else counts
