"""What covers what in a laid-out scene, measured on the shapes that are drawn."""

import itertools

import numpy as np
from matplotlib.path import Path
from scipy.spatial import KDTree

from pgm_bayes.plotting.signs import mark_size, sign_places

# Two lines with under a point of white between them read as one. A crossing at 10° stays within this.
LONGEST_MERGE = 36
FAN = 40  # Arcs from one parent may run together for so long.


def drawn_line(arc):
    """A point for each unit of the line's length."""
    t = np.linspace(0, 1, 30)[:, None]
    basis = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    points = arc.points
    line = np.vstack([basis @ points[k : k + 4] for k in range(0, len(points) - 1, 3)])
    lengths = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    stops = np.linspace(0, lengths[-1], int(lengths[-1]) + 2)
    return np.column_stack([np.interp(stops, lengths, axis) for axis in line.T])


def drawn_head(arc):
    """Points all over the arrowhead."""
    weights = [(a, b, 6 - a - b) for a in range(7) for b in range(7 - a)]
    return np.array(weights) @ arc.head() / 6 if arc.directed else np.empty((0, 2))


def inside(points, centre, size, margin=0.0):
    return bool((np.abs(points - centre) < np.divide(size, 2) + margin).all(axis=1).any())


def overlaps(scene):
    """A line for each place where a reader could lose an arc, or where one thing hides another."""
    arcs = scene.arcs
    names = [f"{arc.parent}->{arc.child}" for arc in arcs]
    lines, heads = list(map(drawn_line, arcs)), list(map(drawn_head, arcs))
    trees = list(map(KDTree, lines))
    faults = []
    for a, b in itertools.permutations(range(len(arcs)), 2):
        touching = (arcs[a].width + arcs[b].width) / 2
        gaps = trees[b].query(lines[a], distance_upper_bound=12)[0]
        start = FAN if arcs[a].parent == arcs[b].parent else 0
        if np.count_nonzero(gaps[start:] < touching + 1) > LONGEST_MERGE:
            faults.append(f"{names[a]} merges with {names[b]}")
        if arcs[a].is_clickable and gaps[len(gaps) // 2] < arcs[b].width / 2 + 1.5:
            faults.append(f"the middle of {names[a]} is under {names[b]}")
        if arcs[a].directed:
            others = np.vstack([lines[b], heads[b]])
            if Path(arcs[a].head()).contains_points(others).any():
                faults.append(f"the head of {names[a]} is under {names[b]}")
    boxes = {
        name: ((node.x, node.y), (node.width, node.height)) for name, node in scene.nodes.items()
    }
    for (name, box), number in itertools.product(boxes.items(), range(len(arcs))):
        is_end = name in (arcs[number].parent, arcs[number].child)
        if inside(np.vstack([lines[number], heads[number]]), *box, -2 if is_end else 0):
            faults.append(f"{names[number]} runs into {name}")
    marks = {
        number: (place, mark_size(arcs[number])) for number, place in sign_places(scene).items()
    }
    for number, mark in marks.items():
        if trees[number].query(mark[0])[0] > 1:
            faults.append(f"the mark of {names[number]} is off its arc")
        for other in range(len(arcs)):
            covered = heads[other] if other == number else np.vstack([lines[other], heads[other]])
            if inside(covered, *mark):
                faults.append(f"the mark of {names[number]} covers {names[other]}")
    rectangles = boxes | {f"the mark of {names[number]}": mark for number, mark in marks.items()}
    for (a, (centre, size)), (b, (other, other_size)) in itertools.combinations(
        rectangles.items(), 2
    ):
        if inside(np.array([other]), centre, np.add(size, other_size)):
            faults.append(f"{a} overlaps {b}")
    return faults
