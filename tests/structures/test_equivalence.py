import itertools
from collections import defaultdict

import networkx as nx

import pgm_bayes as pb
from pgm_bayes.structures.pdag import Pdag


def classes_on_four_nodes():
    """All DAGs, grouped by skeleton and colliders."""
    classes, pairs = defaultdict(list), list(itertools.combinations(range(4), 2))
    for ways in itertools.product([0, 1, -1], repeat=6):
        dag = nx.empty_graph(4, nx.DiGraph)
        dag.add_edges_from(pair[::way] for pair, way in zip(pairs, ways) if way)
        if nx.is_directed_acyclic_graph(dag):
            colliders = frozenset((frozenset((a, b)), c) for a, c, b in nx.dag.v_structures(dag))
            classes[tuple(map(abs, ways)), colliders].append(dag)
    return list(classes.values())


def test_the_cpdag_is_the_union_of_its_class():
    classes = classes_on_four_nodes()
    assert (len(classes), sum(map(len, classes))) == (185, 543)
    for members in classes:
        union = {arc for dag in members for arc in dag.edges}
        assert all(set(pb.cpdag(dag).edges) == union for dag in members)
        pdag = Pdag(range(4), union)
        compelled = [(a, b) for a, b in union if (b, a) not in union]
        for arc in compelled:
            pdag.direct(*arc)
        rebuilt = nx.DiGraph(compelled + pdag.open_arcs())
        assert pb.shd(rebuilt, members[0]) == 0


def test_distances():
    chain, collider = [("a", "b"), ("b", "c")], [("a", "b"), ("c", "b")]
    assert pb.shd(chain, collider) == pb.shd(pb.cpdag(chain), collider) == 2
    assert pb.shd(chain, collider, equivalence=False) == 1
    found = pb.arc_accuracy([*chain, ("a", "d")], collider, equivalence=False)
    assert found == {
        "precision": 1 / 3,
        "recall": 0.5,
        "skeleton_precision": 2 / 3,
        "skeleton_recall": 1,
    }
