"""Conditioning a block of linear-Gaussian nodes on one row, for one setting of its discrete parents.

Each node is an equation, (x - intercept - slopes·parents) / σ, whose value is standard normal. The
missing values are its unknowns. Givens rotations reduce the equations to a triangle R·x = z, which
is the posterior; what they leave over is the distance of the known values from their mean. Unlike
a covariance matrix, this keeps its precision where a node is almost determined by its parents.
"""

import math
from typing import NamedTuple

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel, vectorised
from pgm_bayes.runtime.arrays import MISSING, Codes, Floats, Integers


class Equations(NamedTuple):
    """A block's nodes, children before their parents. Variables go by their numbers in the network."""

    nodes: Integers
    tables: Floats  # All the nodes' tables, flat.
    first_cell: Integers  # (node + 1,): cells are the settings of each node's own discrete parents
    first_entry: Integers  # (node,), into `tables`
    member_bounds: Integers  # (node + 1,), into `members`: the continuous parents, then the node
    members: Integers
    parent_bounds: Integers  # (node + 1,), into `parents`, the discrete ones
    parents: Integers
    scope: Integers  # The discrete parents that some rows lack.
    cards: Integers  # (variable,)


class Posterior(NamedTuple):
    """One row's unknowns, and working space."""

    codes: Integers  # (variable,), under the setting at hand
    place: Integers  # (variable,), its number among the unknowns, or -1
    values: Floats  # (variable,): as known, or the posterior mean
    cells: Integers  # (node,)
    triangle: Floats  # (unknown, unknown + 1): R, then z
    root: Floats  # (unknown, unknown): the inverse of R, so that the covariance is root·rootᵀ
    equation: Floats  # (unknown + 1,)


class Sums(NamedTuple):
    """Expected cross-products of each node's continuous family, by cell, padded to the widest."""

    weight: Floats  # (cell,)
    mean: Floats  # (cell, member)
    scatter: Floats  # (cell, member, member)
    scale: Floats  # (variable,)


@helper
def _set_codes(block: Equations, codes: Codes, row: int, setting: int, space: Posterior) -> bool:
    """Take a row's codes under a setting of the scope. Tells whether the two agree."""
    for variable in block.parents:
        space.codes[variable] = codes[variable, row]
    for axis in range(len(block.scope) - 1, -1, -1):
        variable = block.scope[axis]
        code = setting % block.cards[variable]
        setting //= block.cards[variable]
        if space.codes[variable] != MISSING and space.codes[variable] != code:
            return False
        space.codes[variable] = code
    return True


@helper
def _reduce(
    block: Equations, values: Floats, row: int, space: Posterior
) -> tuple[int, float, float]:
    """Make the triangle. Gives the number of unknowns, the distance, and ln of the known values' σ."""
    n = int64(0)
    for variable in block.members:
        space.place[variable] = -1
        space.values[variable] = values[variable, row]
    for variable in block.nodes:
        if math.isnan(values[variable, row]):
            space.place[variable] = n
            n += 1
    triangle, equation = space.triangle, space.equation
    for i in range(n):
        for j in range(i, n + 1):
            triangle[i, j] = 0.0
    distance = log_deviation = 0.0
    for node in range(len(block.nodes)):
        cell = 0
        for variable in block.parents[block.parent_bounds[node] : block.parent_bounds[node + 1]]:
            cell = cell * block.cards[variable] + space.codes[variable]
        space.cells[node] = cell
        members = block.members[block.member_bounds[node] : block.member_bounds[node + 1]]
        table = block.tables[block.first_entry[node] + cell * (len(members) + 1) :]
        deviation = table[len(members)]
        log_deviation += math.log(deviation)
        for j in range(n):
            equation[j] = 0.0
        rest = table[0]
        first = n
        for member in range(len(members)):
            coefficient = 1.0 if member == len(members) - 1 else -table[member + 1]
            place = space.place[members[member]]
            if place < 0:
                rest -= coefficient * space.values[members[member]]
            else:
                equation[place] = coefficient / deviation
                first = min(first, place)
        equation[n] = rest / deviation
        for i in range(first, n):
            if equation[i] != 0.0:
                length = math.hypot(triangle[i, i], equation[i])
                cosine, sine = triangle[i, i] / length, equation[i] / length
                for j in range(i, n + 1):
                    above = triangle[i, j]
                    triangle[i, j] = cosine * above + sine * equation[j]
                    equation[j] = cosine * equation[j] - sine * above
        distance = math.hypot(distance, equation[n])
    for i in range(n):
        log_deviation += math.log(triangle[i, i])
    return n, distance, log_deviation


@helper
def _solve(block: Equations, n: int, space: Posterior) -> None:
    """Put the solution of R·x = z in `space.values`."""
    triangle, solution = space.triangle, space.equation
    for i in range(n - 1, -1, -1):
        total = triangle[i, n]
        for j in range(i + 1, n):
            total -= triangle[i, j] * solution[j]
        solution[i] = total / triangle[i, i]
    for variable in block.nodes:
        if space.place[variable] >= 0:
            space.values[variable] = solution[space.place[variable]]


@vectorised
@helper
def _invert(n: int, space: Posterior) -> None:
    triangle, root = space.triangle, space.root
    for i in range(n - 1, -1, -1):
        for j in range(n):
            root[i, j] = 0.0
        root[i, i] = 1.0 / triangle[i, i]
        for later in range(i + 1, n):
            if triangle[i, later] != 0.0:
                ratio = triangle[i, later] / triangle[i, i]
                for j in range(later, n):
                    root[i, j] -= ratio * root[later, j]


@kernel
def distances(
    block: Equations, codes: Codes, values: Floats, space: Posterior, out: Floats
) -> None:
    """Fill `out[:, setting, row]` with the known values' distance and the logarithm of their σ."""
    for row in range(out.shape[2]):
        for setting in range(out.shape[1]):
            distance, log_deviation = math.inf, 0.0
            if _set_codes(block, codes, row, setting, space):
                _, distance, log_deviation = _reduce(block, values, row, space)
            out[0, setting, row] = math.inf if math.isnan(distance) else distance
            out[1, setting, row] = log_deviation


@kernel
def mixture(
    block: Equations, codes: Codes, values: Floats, weights: Floats, space: Posterior, out: Floats
) -> None:
    """Fill `out[:, node, row]` with the mean and deviation over (row, setting) weights."""
    for row in range(len(weights)):
        total = 0.0
        for setting in range(weights.shape[1]):
            weight = weights[row, setting]
            if weight > 0.0 and _set_codes(block, codes, row, setting, space):
                n, _, _ = _reduce(block, values, row, space)
                _solve(block, n, space)
                _invert(n, space)
                total += weight
                share = weight / total
                for node, variable in enumerate(block.nodes):
                    deviation = 0.0
                    if space.place[variable] >= 0:
                        for j in range(space.place[variable], n):
                            deviation = math.hypot(deviation, space.root[space.place[variable], j])
                    gap = space.values[variable] - out[0, node, row]
                    earlier = math.sqrt(1 - share) * math.hypot(
                        out[1, node, row], math.sqrt(share) * gap
                    )
                    out[0, node, row] += share * gap
                    out[1, node, row] = math.hypot(earlier, math.sqrt(share) * deviation)


@kernel
def draw(block: Equations, codes: Codes, values: Floats, noise: Floats, space: Posterior) -> None:
    """Fill the missing values from their posterior, by (row, node) standard normal noise."""
    for row in range(len(noise)):
        _set_codes(block, codes, row, int64(0), space)
        n, _, _ = _reduce(block, values, row, space)
        for i in range(n):
            space.triangle[i, n] += noise[row, i]
        _solve(block, n, space)
        for variable in block.nodes:
            values[variable, row] = space.values[variable]


@kernel
def expect(
    block: Equations, codes: Codes, values: Floats, weights: Floats, space: Posterior, sums: Sums
) -> None:
    """Add the rows to `sums`, by Welford's update, with the posterior covariance of what is missing."""
    for row in range(len(weights)):
        for setting in range(weights.shape[1]):
            weight = weights[row, setting]
            if weight > 0.0 and _set_codes(block, codes, row, setting, space):
                n, _, _ = _reduce(block, values, row, space)
                _solve(block, n, space)
                _invert(n, space)
                for node in range(len(block.nodes)):
                    members = block.members[
                        block.member_bounds[node] : block.member_bounds[node + 1]
                    ]
                    _add_row(
                        members, n, weight, block.first_cell[node] + space.cells[node], space, sums
                    )


@helper
def _add_row(
    members: Integers, n: int, weight: float, cell: int, space: Posterior, sums: Sums
) -> None:
    sums.weight[cell] += weight
    share = weight / sums.weight[cell]
    mean = sums.mean[cell]
    for a, first in enumerate(members):
        for b, second in enumerate(members):
            product = (space.values[first] - mean[a]) / sums.scale[first] * (1 - share)
            product *= (space.values[second] - mean[b]) / sums.scale[second]
            i, j = space.place[first], space.place[second]
            if i >= 0 and j >= 0:
                for unknown in range(max(i, j), n):
                    product += (
                        space.root[i, unknown]
                        / sums.scale[first]
                        * (space.root[j, unknown] / sums.scale[second])
                    )
            sums.scatter[cell, a, b] += weight * product
    for a, first in enumerate(members):
        mean[a] += share * (space.values[first] - mean[a])
