"""The one elimination kernel. All values are logarithms, so nothing underflows.

Rows go a tile at a time. A factor whose variables a row observes is a look-up. The rest become
that row's terms: each waits in the bucket of its first unobserved variable, and eliminating the
variable replaces the bucket by one message, itself a term.

Take the chain A → B → C, and ask for A. A row that has B and C needs three look-ups for each state
of A: ln P(a) + ln P(b | a) + ln P(c | b). A row that has only C looks up ln P(a). Its other two
factors are terms in B's bucket, whose message is m(a) = ln Σ_b P(b | a)·P(c | b).

>>> from pgm_bayes.inference.elimination import Engine
>>> tables = [[0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.3], [0.4, 0.6]]]
>>> engine = Engine([2, 2, 2], [(0,), (0, 1), (1, 2)], [np.array(table) for table in tables])
>>> rows = np.array([[MISSING, 0, 1], [MISSING, MISSING, 1]], np.uint16)
>>> np.exp(engine.run(rows.T.copy(), {}, targets=(0,)).logs.T)  # P(A, what the row has)
array([[0.135, 0.03 ],
       [0.165, 0.27 ]])

The same algorithm in plain numpy is in tests/inference/test_plain_elimination.py.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel, vectorised
from pgm_bayes.kernels.factors import FactorLayout
from pgm_bayes.runtime.arrays import MISSING, Codes, Floats, Integers

# SUM runs forward only. The others then run backward, to share out counts or to choose states.
# DRAW_MANY is DRAW for rows that are all alike, and runs forward once.
SUM, EXPECTED_COUNTS, DRAW, MAX, DRAW_MANY = range(5)
TILE = 256


class Job(NamedTuple):
    """One block of rows, and where its answers go."""

    mode: int
    factors: Integers  # Children before their parents.
    order: Integers
    rank: Integers  # (variable,), its place in the order; past the end for a target
    targets: Integers
    codes: Codes  # (variable, row). MAX and DRAW fill in the missing ones.
    pool: Floats  # The factors' values, then room for messages.
    weights: Floats  # (row,), for EXPECTED_COUNTS
    uniforms: Floats  # One per row and step, for DRAW.
    out: Floats  # (cell of the targets, row). NaN where the row's messages did not fit.


class LookUps(NamedTuple):
    """Where each row of a tile points in each factor. A factor is open if the row lacks a variable."""

    offset: NDArray[np.uint32]  # (factor, row of the tile), where the observed variables point
    is_open: NDArray[np.uint8]  # (factor, row of the tile)
    any_open: NDArray[np.uint8]  # (row of the tile,)
    target_stride: Integers  # (factor,), along a lone target


class Buckets(NamedTuple):
    """One row's terms, each in the bucket of its first variable in the order."""

    head: Integers  # (bucket,), its first term or -1; the last bucket is the targets'
    message: Integers  # (bucket,), where its message lies
    mark: Integers  # (variable,), -1 at rest
    next_term: Integers  # (term,), the next in its bucket, or -1
    term_base: Integers  # (term,), its first entry in the pool
    term_bounds: Integers  # (term + 1,), into the next two
    term_variables: Integers
    term_strides: Integers
    axes: Integers  # The variables of the message at hand.
    digits: Integers  # (axis,), their states at the entry at hand
    entry: Integers  # (member,), the pool entry that each of the bucket's terms is at
    inner: Integers  # (member,), its stride along the variable being eliminated
    outer: Integers  # (axis, member)
    sums: Floats  # (state,)


@vectorised
@helper
def _find_offsets(layout: FactorLayout, job: Job, look_ups: LookUps, start: int, n: int) -> bool:
    """Find where each row points in each factor. Gives whether any factor is open in any row."""
    lone = job.targets[0] if len(job.targets) == 1 else -1
    any_open = look_ups.any_open
    for i in range(n):
        any_open[i] = 0
    for index in range(len(job.factors)):
        factor = job.factors[index]
        offset, is_open = look_ups.offset[index], look_ups.is_open[index]
        row_stride = np.uint32(layout.row_stride[factor])
        first = np.uint32(layout.base[factor] + start * row_stride)
        for i in range(n):
            offset[i] = first
            is_open[i] = 0
        for i in range(n if row_stride else 0):
            offset[i] += np.uint32(i) * row_stride
        look_ups.target_stride[index] = 0
        for link in range(layout.bounds[factor], layout.bounds[factor + 1]):
            variable, stride = layout.variables[link], np.uint32(layout.strides[link])
            if variable == lone:
                look_ups.target_stride[index] = stride
            elif layout.cards[variable] > 1:
                codes = job.codes[variable, start : start + n]
                for i in range(n):
                    absent = codes[i] == MISSING
                    offset[i] += np.uint32(0) if absent else np.uint32(codes[i] * stride)
                    is_open[i] |= absent
                    any_open[i] |= absent
    has_open = np.uint8(0)
    for i in range(n):
        has_open = np.uint8(has_open | any_open[i])
    return bool(has_open)


@helper
def _look_up(job: Job, look_ups: LookUps, start: int, n: int, has_open: bool) -> None:
    """Sum the factors that are closed, observed but for a lone target, into `job.out`.

    Indexes are unsigned, since numba tests each signed one for a negative value.
    """
    n_whole = 0 if has_open else n - n % 4
    for cell in range(len(job.out)):
        out = job.out[cell, start : start + n]
        # Four sums stay in registers, and do not wait on each other.
        for i in range(0, n_whole, 4):
            a = b = c = d = 0.0
            for index in range(len(job.factors)):
                first = np.uint64(cell * look_ups.target_stride[index])
                row = np.uint64(i)
                a += job.pool[first + look_ups.offset[index, row]]
                b += job.pool[first + look_ups.offset[index, row + np.uint64(1)]]
                c += job.pool[first + look_ups.offset[index, row + np.uint64(2)]]
                d += job.pool[first + look_ups.offset[index, row + np.uint64(3)]]
            out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
        for index in range(len(job.factors) if n_whole < n else 0):
            first = np.uint64(cell * look_ups.target_stride[index])
            offset, is_open = look_ups.offset[index], look_ups.is_open[index]
            for i in range(np.uint64(n_whole), np.uint64(n)):
                value = job.pool[first + offset[i]]
                out[i] += 0.0 if is_open[i] else value


@helper
def _file_term(job: Job, space: Buckets, term: int, base: int, end: int) -> None:
    """Put a term, whose variables end at `end`, in the bucket of the first to be eliminated."""
    bucket = len(job.order)
    for link in range(space.term_bounds[term], end):
        bucket = min(bucket, job.rank[space.term_variables[link]])
    space.term_base[term] = base
    space.term_bounds[term + 1] = end
    space.next_term[term] = space.head[bucket]
    space.head[bucket] = term


@helper
def _open_terms(
    layout: FactorLayout, job: Job, look_ups: LookUps, space: Buckets, row: int, i: int
) -> int:
    """File the row's open factors. A plain sum drops those that are barren in this row."""
    for bucket in range(len(space.head)):
        space.head[bucket] = -1
    n_terms = end = int64(0)
    for index in range(len(job.factors)):
        factor = job.factors[index]
        if not look_ups.is_open[index, i]:
            continue
        child = layout.child[factor]
        if job.mode == SUM and child >= 0 and space.mark[child] < 0:  # noqa: SIM102
            if job.codes[child, row] == MISSING and job.rank[child] < len(job.order):
                continue
        for link in range(layout.bounds[factor], layout.bounds[factor + 1]):
            variable = layout.variables[link]
            if job.codes[variable, row] == MISSING and layout.cards[variable] > 1:
                space.term_variables[end] = variable
                space.term_strides[end] = layout.strides[link]
                space.mark[variable] = 0
                end += 1
        _file_term(job, space, n_terms, int64(look_ups.offset[index, i]), end)
        n_terms += 1
    for link in range(end):
        space.mark[space.term_variables[link]] = -1
    return n_terms


@helper
def _gather(layout: FactorLayout, job: Job, space: Buckets, bucket: int) -> tuple[int, int, float]:
    """Line up a bucket's terms. Gives their number, and the message's axes and size."""
    n_members = n_axes = int64(0)
    variable = -1
    size = 1.0
    if bucket < len(job.order):
        variable = job.order[bucket]
    else:
        for place in range(len(job.targets)):
            target = job.targets[-1 - place]
            space.axes[n_axes] = target
            space.mark[target] = n_axes
            n_axes += 1
    term = space.head[bucket]
    while term >= 0:
        space.entry[n_members] = space.term_base[term]
        space.inner[n_members] = 0
        for axis in range(n_axes):
            space.outer[axis, n_members] = 0
        for link in range(space.term_bounds[term], space.term_bounds[term + 1]):
            other = space.term_variables[link]
            if other == variable:
                space.inner[n_members] = space.term_strides[link]
                continue
            if space.mark[other] < 0:
                if n_axes == len(space.axes):
                    size = math.inf
                    continue
                space.axes[n_axes] = other
                space.mark[other] = n_axes
                for member in range(n_members):
                    space.outer[n_axes, member] = 0
                n_axes += 1
            space.outer[space.mark[other], n_members] = space.term_strides[link]
        n_members += 1
        term = space.next_term[term]
    for axis in range(n_axes):
        size *= layout.cards[space.axes[axis]]
        space.mark[space.axes[axis]] = -1
        space.digits[axis] = 0
    return n_members, n_axes, size


@helper
def _advance(cards: Integers, space: Buckets, n_members: int, n_axes: int) -> None:
    """Step to the message's next entry, like an odometer."""
    for axis in range(n_axes):
        card = cards[np.uint64(space.axes[axis])]
        space.digits[axis] += 1
        step = 1 if space.digits[axis] < card else 1 - card
        for member in range(n_members):
            space.entry[member] += step * space.outer[axis, member]
        if step == 1:
            return
        space.digits[axis] = 0


@helper
def _multiply(pool: Floats, space: Buckets, n_members: int, card: int) -> int:
    """The bucket's product for each state, into `sums`. Gives the state of the largest."""
    best, top = 0, -math.inf
    for state in range(card):
        total = 0.0
        for member in range(n_members):
            total += pool[np.uint64(space.entry[member] + state * space.inner[member])]
        space.sums[state] = total
        if total > top:
            best, top = state, total
    return best


@helper
def _forward(layout: FactorLayout, job: Job, space: Buckets, row: int, n_terms: int) -> None:
    """The forward run: replace each bucket by its message, and add the last bucket to `job.out`."""
    pool = job.pool
    top = layout.base[-1]
    for bucket in range(len(job.order)):
        if space.head[bucket] < 0:
            continue
        n_members, n_axes, size = _gather(layout, job, space, bucket)
        if top + size > len(pool):
            job.out[0, row] = math.nan
            return
        card = layout.cards[job.order[bucket]]
        for entry in range(top, top + int(size)):
            best = _multiply(pool, space, n_members, card)
            value = space.sums[best]
            if job.mode != MAX:
                total = 1.0
                for state in range(card):
                    if state != best and space.sums[state] > -math.inf:
                        total += math.exp(space.sums[state] - value)
                if total > 1.0:
                    value += math.log(total)
            pool[entry] = value
            _advance(layout.cards, space, n_members, n_axes)
        end = space.term_bounds[n_terms]
        stride = 1
        for axis in range(n_axes):
            space.term_variables[end + axis] = space.axes[axis]
            space.term_strides[end + axis] = stride
            stride *= layout.cards[space.axes[axis]]
        _file_term(job, space, n_terms, top, end + n_axes)
        space.message[bucket] = top
        n_terms += 1
        top += stride
    space.message[len(job.order)] = top
    n_members, n_axes, _ = _gather(layout, job, space, len(job.order))
    for cell in range(len(job.out)):
        for member in range(n_members):
            job.out[cell, row] += pool[space.entry[member]]
        _advance(layout.cards, space, n_members, n_axes)


@helper
def _spread_mass(
    layout: FactorLayout, job: Job, space: Buckets, mass: Floats, weight: float
) -> None:
    """The backward run: share each message entry's mass among the products that made it."""
    pool = job.pool
    last = len(job.order)
    for entry in range(layout.base[-1], space.message[last]):
        mass[entry] = 0.0
    for member in range(_gather(layout, job, space, last)[0]):
        mass[space.entry[member]] = weight
    for bucket in range(last - 1, -1, -1):
        if space.head[bucket] < 0:
            continue
        n_members, n_axes, size = _gather(layout, job, space, bucket)
        card = layout.cards[job.order[bucket]]
        for entry in range(space.message[bucket], space.message[bucket] + int(size)):
            if mass[entry] > 0.0:
                _multiply(pool, space, n_members, card)
                for state in range(card):
                    if space.sums[state] > -math.inf:
                        share = mass[entry] * math.exp(space.sums[state] - pool[entry])
                        for member in range(n_members):
                            mass[np.uint64(space.entry[member] + state * space.inner[member])] += (
                                share
                            )
            _advance(layout.cards, space, n_members, n_axes)


@helper
def choose(sums: Floats, card: int, best: int, uniform: float) -> int:
    """Draw a state in proportion to the exponentials of `sums`, which are overwritten."""
    top = sums[best]
    total = 0.0
    for state in range(card):
        total += math.exp(sums[state] - top)
        sums[state] = total
    for state in range(card):
        if sums[state] > uniform * total:
            return state
    return best


@helper
def _walk_back(layout: FactorLayout, job: Job, space: Buckets, row: int) -> None:
    """Assign the variables, last eliminated first: the best state, or one from the posterior."""
    for bucket in range(len(job.order) - 1, -1, -1):
        if space.head[bucket] < 0:
            continue
        n_members, n_axes, _ = _gather(layout, job, space, bucket)
        for axis in range(n_axes):
            for member in range(n_members):
                space.entry[member] += job.codes[space.axes[axis], row] * space.outer[axis, member]
        card = layout.cards[job.order[bucket]]
        state = _multiply(job.pool, space, n_members, card)
        if job.mode != MAX:
            state = choose(space.sums, card, state, job.uniforms[row * len(job.order) + bucket])
        job.codes[job.order[bucket], row] = state


@kernel
def eliminate(
    layout: FactorLayout, job: Job, look_ups: LookUps, space: Buckets | None, mass: Floats | None
) -> None:
    """Run the job's rows. EXPECTED_COUNTS adds each pool entry's posterior weight to `mass`.

    numba leaves out the code for an argument that is None. So SUM passes no `mass`, and does not
    compile the backward runs; where no row has an open factor, it passes no buckets either.
    """
    n_rows = job.out.shape[1]
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        has_open = _find_offsets(layout, job, look_ups, start, n)
        _look_up(job, look_ups, start, n, has_open)
        if space is None:
            continue
        for i in range(n):
            row = start + i
            if look_ups.any_open[i]:
                n_terms = _open_terms(layout, job, look_ups, space, row, i)
                _forward(layout, job, space, row, n_terms)
                if mass is not None and job.out[0, row] > -math.inf:
                    if job.mode == EXPECTED_COUNTS:
                        _spread_mass(layout, job, space, mass, job.weights[row])
                    else:
                        stop = job.codes.shape[1] if job.mode == DRAW_MANY else row + 1
                        for completed in range(row, stop):
                            _walk_back(layout, job, space, completed)
        if mass is not None and job.mode == EXPECTED_COUNTS:
            for index in range(len(job.factors)):
                for i in range(n):
                    if not look_ups.is_open[index, i] and job.out[0, start + i] > -math.inf:
                        mass[look_ups.offset[index, i]] += job.weights[start + i]
