"""Conditioning a long run of linear-Gaussian nodes, at a cost linear in its length.

As in `kernels/linear_conditioning.py`, each node is an equation whose value is standard normal, and
orthogonal steps reduce the equations to a triangle R·x = z. Here they are taken a few at a time.
Only the unknowns that those share with later equations, the front, are carried on. Over time, that
is a square-root information smoother.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from pgm_bayes.kernels.linear_conditioning import Equations
from pgm_bayes.runtime.arrays import Codes, Flags, Floats, Integers

_EQUATIONS_AT_ONCE = 32
# With fewer unknowns, or a wider front, the kernel's one dense triangle is the quicker.
FEWEST_UNKNOWNS, _WIDEST_FRONT = 1000, 500


def _triangular(matrix: Floats) -> Floats:
    """The R of a QR decomposition, for which RᵀR = matrixᵀ·matrix."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class _Stretch(NamedTuple):
    """Some successive nodes. Unknowns go by their place in the block."""

    start: int
    stop: int
    unknowns: Integers  # Sorted: the stretch's own, and then the front.
    n_own: int


class Fronts:
    """The shape of the work, for rows that lack the same nodes of a block."""

    def __init__(self, block: Equations, is_unknown: Flags) -> None:
        self.block = block
        self.is_unknown = is_unknown
        n_nodes = len(block.nodes)
        places = np.full(len(block.cards), -1)
        places[block.nodes[is_unknown]] = np.flatnonzero(is_unknown)
        # For each term of each equation: its equation, and its unknown or -1.
        self.term_equation = np.arange(n_nodes).repeat(np.diff(block.member_bounds))
        self.term_unknown = places[block.members]
        self.stretches: list[_Stretch] = []
        self.is_narrow = True
        front = np.empty(0, np.int64)
        for start in range(0, n_nodes, _EQUATIONS_AT_ONCE):
            stop = min(start + _EQUATIONS_AT_ONCE, n_nodes)
            met = self.term_unknown[block.member_bounds[start] : block.member_bounds[stop]]
            unknowns = np.union1d(front, met[met >= 0])
            # Children come first, so no later equation has one of these nodes in it.
            n_own = int(np.searchsorted(unknowns, stop))
            self.stretches.append(_Stretch(start, stop, unknowns, n_own))
            front = unknowns[n_own:]
            if len(front) > _WIDEST_FRONT:
                self.is_narrow = False
                return

    def terms(self, codes: Codes, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Each term's coefficient; and each equation's known side and deviation. All is over σ."""
        block = self.block
        cells = np.zeros(len(block.nodes), np.int64)
        n_parents = np.diff(block.parent_bounds)
        for axis in range(n_parents.max()):
            has_axis = n_parents > axis
            parents = block.parents[block.parent_bounds[:-1][has_axis] + axis]
            cells[has_axis] = cells[has_axis] * block.cards[parents] + codes[parents]
        n_members = np.diff(block.member_bounds)
        intercept_entry = block.first_entry[:-1] + cells * (n_members + 1)
        deviations = block.tables[intercept_entry + n_members]
        equation = self.term_equation
        member = np.arange(len(equation)) - block.member_bounds[equation]
        coefficients = -block.tables[intercept_entry[equation] + 1 + member]
        coefficients[block.member_bounds[1:] - 1] = 1.0
        known_terms = np.where(self.term_unknown < 0, coefficients * values[block.members], 0.0)
        sides = block.tables[intercept_entry] - np.bincount(equation, known_terms)
        return coefficients / deviations[equation], sides / deviations, deviations


class Triangle:
    """One row's posterior, under one setting of the discrete parents.

    `distance` is that of the known values from their mean, and `log_deviation` is ln of their σ.
    """

    def __init__(self, fronts: Fronts, codes: Codes, values: Floats) -> None:
        self.known = values[fronts.block.nodes]
        self.stretches = fronts.stretches
        coefficients, sides, deviations = fronts.terms(codes, values)
        self.distance, self.log_deviation = 0.0, float(np.log(deviations).sum())
        self.rows: list[Floats] = []  # By stretch: its own unknowns' rows of R, then z.
        front, carried = np.empty(0, np.int64), np.empty((0, 1))
        for start, stop, unknowns, n_own in self.stretches:
            terms = np.arange(fronts.block.member_bounds[start], fronts.block.member_bounds[stop])
            terms = terms[fronts.term_unknown[terms] >= 0]
            system = np.zeros((stop - start + len(carried), len(unknowns) + 1))
            columns = np.searchsorted(unknowns, fronts.term_unknown[terms])
            system[fronts.term_equation[terms] - start, columns] = coefficients[terms]
            system[: stop - start, -1] = sides[start:stop]
            system[stop - start :, np.append(np.searchsorted(unknowns, front), -1)] = carried
            # Reflections keep their precision if the stiffest equations come first.
            stiffness = np.abs(system[:, :-1]).max(axis=1, initial=0.0)
            reduced = _triangular(system[np.argsort(-stiffness)])
            if len(reduced) > len(unknowns):
                self.distance = math.hypot(self.distance, reduced[-1, -1])
            self.log_deviation += float(np.log(np.abs(reduced.diagonal()[:n_own])).sum())
            self.rows.append(reduced[:n_own])
            front, carried = unknowns[n_own:], reduced[n_own : len(unknowns), n_own:]

    def _backwards(self) -> Iterator[tuple[_Stretch, Floats]]:
        return zip(reversed(self.stretches), reversed(self.rows))

    def solved(self, noise: Floats) -> Floats:
        """The nodes' values that solve R·x = z + noise, as (node, draw). No noise gives the mean."""
        values = self.known[:, None].repeat(noise.shape[1], axis=1)
        for (_, _, unknowns, n_own), rows in self._backwards():
            own, front = unknowns[:n_own], unknowns[n_own:]
            sides = rows[:, -1:] + noise[own] - rows[:, n_own:-1] @ values[front]
            values[own] = solve_triangular(rows[:, :n_own], sides, check_finite=False)
        return values

    def deviations(self) -> Floats:
        """Each node's posterior deviation, from a root of each front's covariance in turn."""
        deviations = np.zeros(len(self.known))
        later, root = np.empty(0, np.int64), np.empty((0, 0))
        for (_, _, unknowns, n_own), rows in self._backwards():
            front_root = root[np.searchsorted(later, unknowns[n_own:])]
            front_root = _triangular(front_root.T).T
            sides = np.hstack([np.eye(n_own), -rows[:, n_own:-1] @ front_root])
            own_root = solve_triangular(rows[:, :n_own], sides, check_finite=False)
            deviations[unknowns[:n_own]] = np.hypot.reduce(own_root, axis=1, initial=0.0)
            unaffected = np.zeros((len(front_root), n_own))
            later, root = unknowns, np.vstack([own_root, np.hstack([unaffected, front_root])])
        return deviations
