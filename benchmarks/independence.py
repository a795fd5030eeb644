"""The level and power of the tests of independence; PC and the bootstrap, beside bnlearn."""

import itertools
import sys
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import network, report, run_r, timed
from mixed_tables import mixed_table

import pgm_bayes as pb

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.independence_support import CAUSES, KINDS

_PC = """t <- system.time(g <- suppressWarnings(pc.stable(d)))[["elapsed"]]
write.csv(data.frame(arcs(g), seconds=t), stdout(), row.names=FALSE)"""
_BOOTSTRAP = """t <- system.time(s <- boot.strength(d, R=200, algorithm="hc"))[["elapsed"]]
write.csv(data.frame(s[s$strength >= 0.5, ], seconds=t), stdout(), row.names=FALSE)"""

# bnlearn ships 20,000 rows of this network, and has its graph in the example of their help page.
_HAILFINDER_ROWS = "write.csv(hailfinder, stdout(), row.names=FALSE)"
_HAILFINDER_ARCS = """page <- tools::Rd_db("bnlearn")[["hailfinder.Rd"]]
for (line in parse(text=capture.output(tools::Rd2ex(page))))
  if (startsWith(deparse(line)[1], "modelstring")) eval(line)
write.csv(arcs(model2network(modelstring)), stdout(), row.names=FALSE)"""


def rejected(kinds, cause, n_rows, n_tables, shared=0.0):
    """The percentage of p-values under 0.05, among all pairs of 12 columns with the same causes."""
    rng = np.random.default_rng(0)
    p_values = []
    for _ in range(n_tables):
        given, score = CAUSES[cause](rng, n_rows)
        score = score + shared * rng.normal(size=n_rows)
        kind_of = dict(zip(range(12), itertools.cycle(kinds)))
        columns = {f"x{number}": KINDS[kind](score, rng) for number, kind in kind_of.items()}
        graph = {name: [] for name in columns} | {name: list(columns) for name in given}
        tests = pb.contradicted_independences(nx.DiGraph(graph), pd.DataFrame(columns | given), 1)
        p_values += tests.loc[tests["first"].isin(columns), "p_value"].tolist()
    # Labels whose table has more cells than rows are not tested.
    return f"{100 * np.mean(np.array(p_values) < 0.05):.1f}" if p_values else "untested"


def rejections(title, n_rows, n_tables, shared=0.0):
    choices = {kind: [kind] for kind in KINDS} | {"all of them": list(KINDS)}
    rows = [
        {"Columns": name}
        | {cause: rejected(kinds, cause, n_rows, n_tables, shared) for cause in CAUSES}
        for name, kinds in choices.items()
    ]
    report(f"{title} rejected at 5%, in percent, by what is given: {n_rows:,} rows", rows)


def levels():
    for n_rows in (200, 2000):
        rejections("True independences", n_rows, n_tables=12)


def power():
    rejections("Weak dependences", 2000, n_tables=2, shared=0.5)


def mixed():
    rows = []
    for n_rows, method in itertools.product((500, 5000), ("pc", "mmhc")):
        tables = [mixed_table(n_rows, seed, interactions=seed == 2) for seed in range(3)]
        row = {"Rows": n_rows, "Method": method}
        for numeric in ("additive", "bins"):
            seconds = wrong = distance = 0
            for data, truth in tables:
                search = partial(pb.learn_structure, data, method, numeric=numeric)
                took, graph = timed(search, 1, warm=False)
                seconds += took / len(tables)
                wrong += len(skeleton(graph.edges) ^ skeleton(truth.edges))
                distance += pb.shd(graph, truth)
            row |= {
                f"{numeric}: wrong pairs / shd": f"{wrong} / {distance}",
                f"{numeric}, s": seconds,
            }
        rows.append(row)
    report("Three mixed tables of 20 columns and 30 arcs", rows)


def many_states():
    unused = pd.DataFrame({"a": [0]})
    arcs = run_r(_HAILFINDER_ARCS, unused)
    hailfinder = run_r(_HAILFINDER_ROWS, unused).astype(str).astype("category")
    cases = {"hailfinder": (hailfinder, skeleton(zip(arcs["from"], arcs["to"])))}
    for seed in range(3):
        net = pb.examples.random_network(30, 45, n_states=(2, 11), max_parents=3, random_state=seed)
        cases[f"random {seed}"] = net.sample(20_000, 0), skeleton(net.graph.edges)
    rows = []
    for (name, (data, truth)), n_rows in itertools.product(cases.items(), (2000, 20_000)):
        ours, peer = pb.learn_structure(data[:n_rows], "pc"), run_r(_PC, data[:n_rows])
        rows.append(
            {"Network": name, "Rows": n_rows}
            | {"Wrong pairs: ours": len(skeleton(ours.edges) ^ truth)}
            | {"bnlearn": len(skeleton(zip(peer["from"], peer["to"])) ^ truth)}
        )
    report("PC with up to 11 states a node", rows)


def sample(name):
    net = network(name)
    data = net.sample(20_000, 0)
    return data.loc[:, data.nunique() > 1], skeleton(net.graph.edges)


def skeleton(arcs):
    return set(map(frozenset, arcs))


def pc():
    rows = []
    for name in ("alarm", "hepar2", "win95pts", "andes"):
        data, truth = sample(name)
        seconds, graph = timed(lambda d=data: pb.learn_structure(d, "pc"), 3)
        peer = run_r(_PC, data)
        rows.append(
            {"Network": name, "Ours, s": seconds, "bnlearn, s": float(peer["seconds"][0])}
            | {"Ratio": peer["seconds"][0] / seconds}
            | {"Wrong pairs: ours": len(skeleton(graph.edges) ^ truth)}
            | {"bnlearn": len(skeleton(zip(peer["from"], peer["to"])) ^ truth)}
        )
    report("PC on 20,000 rows", rows)


def bootstrap():
    data, truth = sample("alarm")
    seconds, edges = timed(lambda: pb.bootstrap_edges(data, 200), 1)
    peer = run_r(_BOOTSTRAP, data)
    row = {
        "Ours, s": seconds,
        "bnlearn, s": float(peer["seconds"][0]),
        "Ratio": peer["seconds"][0] / seconds,
    }
    row["Wrong pairs: ours"] = len(skeleton(pb.consensus(edges).edges) ^ truth)
    row["bnlearn"] = len(skeleton(zip(peer["from"], peer["to"])) ^ truth)
    report("200 resamples of alarm, each side with its default search", [row])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("levels", "power", "mixed", "pc", "many_states", "bootstrap"):
        globals()[part]()
