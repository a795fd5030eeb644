"""Growing a k-dependence network, with its leave-one-out posteriors at every size."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.kernels.counting import count_scope
from pgm_bayes.kernels.packing import PackedRows
from pgm_bayes.kernels.smoothing import (
    Level,
    add_log,
    best_weight,
    held_out_score,
    shrink,
)
from pgm_bayes.runtime.arrays import Codes, Flags, Floats, Integers

FLOOR = 1e-4


class KdbOptions(NamedTuple):
    """What is to be grown. The class is column 0."""

    order: Integers
    candidates: Integers  # (place in the order, choice): possible parents, best first, then -1
    as_sets: bool  # Pick each parent by what it adds to those before it, or else take them in turn.
    max_cells: int
    alpha: float
    hierarchical: bool
    shrinkage: float
    one_by_one: bool  # Score each attribute as it comes, or else the network at some of its sizes.
    states: Integers  # (column,)
    held_codes: Codes  # (column, row), the rows that are held out in turn
    held_weights: Floats
    judged: Flags  # (place in the order,), whether the network may end there
    tempered: bool  # Whether posteriors may be scored at the powers 1/2 and 1/4 too.


class KdbResult(NamedTuple):
    """The result, and working space."""

    parents: Integers  # (place in the order, k), padded with -1
    depths: Integers  # (place in the order,), how many of them it keeps; -1 if it is left out
    best: Floats  # (row, class), held-out posteriors at the least loss, up to a factor
    products: Floats  # (k + 1, row, class), the same as attributes come in
    tables: Floats  # (2, 2, cell)
    counts: Floats
    settings: Integers  # (row,)
    scope: Integers
    keys: NDArray[np.uint32]


@helper
def _count(
    rows: PackedRows, options: KdbOptions, out: KdbResult, n_parents: int, child: int
) -> Level:
    """Count a child under the first so many columns of `scope`. Too large a table has no settings."""
    n_settings, width, known = int64(1), int64(1), int64(1)
    for column in out.scope[:n_parents]:
        width = rows.first_slot[column + 1] - rows.first_slot[column]
        known = options.states[column]
        n_settings *= width
    n_slots = rows.first_slot[child + 1] - rows.first_slot[child]
    if n_parents > 1 and n_settings * n_slots > options.max_cells:
        n_settings = int64(0)
    else:
        for cell in range(n_settings * n_slots):
            out.counts[cell] = 0.0
        out.scope[n_parents] = child
        count_scope(rows, out.scope[: n_parents + 1], out.counts, out.keys)
    return Level(n_settings, width, known, n_slots, options.states[child])


@helper
def _next_parent(
    rows: PackedRows, options: KdbOptions, out: KdbResult, place: int, depth: int, weight: float
) -> int:
    """Take a candidate off the list, as the parent at this depth; -1 if none fits."""
    candidates = options.candidates[place]
    chosen, best = -1, -math.inf
    for choice in range(len(candidates)):
        if candidates[choice] >= 0 and (options.as_sets or chosen < 0):
            out.scope[depth - 1] = candidates[choice]
            level = _count(rows, options, out, depth, options.order[place])
            if level.n_settings:
                coarse = out.tables[1 - depth % 2, 1]
                rivalled = options.as_sets and depth - 1 < len(candidates)
                score = held_out_score(level, out.counts, coarse, weight) if rivalled else 0.0
                if score > best + 1e-7:
                    chosen, best = choice, score
    if chosen < 0:
        return -1
    parent = candidates[chosen]
    candidates[chosen] = -1
    return parent  # type: ignore[no-any-return]


@helper
def _multiply(
    options: KdbOptions, out: KdbResult, k: int, child: int, level: Level, table: Floats
) -> None:
    """Bring one attribute into the posteriors for one k. A row's own class uses the held-out table."""
    products = out.products[k]
    source = out.best if options.one_by_one else products
    class_stride = level.n_settings * level.n_slots // out.scope[-1]
    for row in range(len(out.settings)):
        truth = options.held_codes[0, row]
        top = 1e-300
        cell = out.settings[row] * level.n_slots + options.held_codes[child, row]
        for label in range(products.shape[1]):
            entry = table[np.uint64(label == truth), np.uint64(cell + label * class_stride)]
            value = source[row, label] * entry
            products[row, label] = value
            top = max(top, value)
        if top < 1e-20:  # Rescale before the products underflow.
            for label in range(products.shape[1]):
                products[row, label] = max(products[row, label] / top, 1e-200)


@helper
def _loss(options: KdbOptions, products: Floats) -> float:
    """The log loss, at the best of the powers. A floor keeps one row from deciding all."""
    first, second, third = (0.0, 1.0), (0.0, 1.0), (0.0, 1.0)
    for row in range(len(products)):
        of_truth = products[row, options.held_codes[0, row]]
        whole = half = quarter = 0.0
        for label in range(products.shape[1]):
            whole += products[row, label]
            if products[row, label] > 1e-16 * of_truth:
                root = math.sqrt(products[row, label])
                half += root
                quarter += math.sqrt(root)
        weight = options.held_weights[row]
        root = math.sqrt(of_truth)
        first = add_log(first[0], first[1], of_truth / whole + FLOOR, weight)
        if options.tempered:
            second = add_log(second[0], second[1], root / half + FLOOR, weight)
            third = add_log(third[0], third[1], math.sqrt(root) / quarter + FLOOR, weight)
    best = first[0] + math.log(first[1])
    if options.tempered:
        best = max(best, second[0] + math.log(second[1]), third[0] + math.log(third[1]))
    return -best


@helper
def _add_attribute(rows: PackedRows, options: KdbOptions, out: KdbResult, place: int) -> int:
    """Give an attribute its parents, and bring it in under each k. Gives their number."""
    child = options.order[place]
    weight = 0.0
    n_parents = -1
    one = int64(1)
    level = Level(one, one, one, one, one)
    table = out.tables[0]
    for row in range(len(out.settings)):
        out.settings[row] = 0
    # Depth 0 is the child alone, depth 1 has the class, and each further one an attribute.
    for depth in range(out.parents.shape[1] + 2):
        parent = int64(0 if depth == n_parents + 1 else -1)
        if depth > 1 and parent == 0:
            parent = _next_parent(rows, options, out, place, depth, min(2 * weight, 16.0))
            out.parents[place, depth - 2] = parent
        if parent >= 0:
            out.scope[max(depth - 1, 0)] = parent
            n_parents = depth
            level = _count(rows, options, out, depth, child)
            table, coarse = out.tables[depth % 2], out.tables[1 - depth % 2]
            shrinks = options.hierarchical and depth > 0
            weight = best_weight(level, out.counts, coarse[1]) if shrinks else 0.0
            alpha = 0.0 if shrinks else options.alpha
            shrink(level, out.counts, coarse, weight * options.shrinkage, alpha, table)
            if depth > 1:
                for row in range(len(out.settings)):
                    code = options.held_codes[parent, row]
                    out.settings[row] = out.settings[row] * level.width + code
        if depth and (parent >= 0 or not options.one_by_one):
            _multiply(options, out, depth - 1, child, level, table)
    return n_parents - 1


@kernel
def grow(rows: PackedRows, options: KdbOptions, out: KdbResult) -> None:
    """Bring in the attributes in turn, and leave in `depths` the network of least held-out loss."""
    least = math.inf
    deepest = 0
    out.scope[-1] = rows.first_slot[1]
    for place in range(len(options.order)):
        n_parents = _add_attribute(rows, options, out, place)
        deepest = n_parents if options.one_by_one else max(deepest, n_parents)
        if not (options.one_by_one or options.judged[place]):
            continue
        # By itself, an attribute is kept unless it does more harm than chance would.
        chosen, bar = -1, least + 0.5 * options.one_by_one
        for k in range(deepest + 1):
            loss = _loss(options, out.products[k])
            if loss < bar - 1e-7:
                chosen, bar = k, loss
        if chosen >= 0:
            least = bar
            for earlier in range(place if options.one_by_one else 0, place + 1):
                out.depths[earlier] = chosen
            for row in range(len(out.best)):
                for label in range(out.best.shape[1]):
                    out.best[row, label] = out.products[chosen, row, label]
