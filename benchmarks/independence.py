"""PC and the bootstrap, beside bnlearn."""

import sys

from common import network, report, run_r, timed

import pgm_bayes as pb

_PC = """t <- system.time(g <- suppressWarnings(pc.stable(d)))[["elapsed"]]
write.csv(data.frame(arcs(g), seconds=t), stdout(), row.names=FALSE)"""
_BOOTSTRAP = """t <- system.time(s <- boot.strength(d, R=200, algorithm="hc"))[["elapsed"]]
write.csv(data.frame(s[s$strength >= 0.5, ], seconds=t), stdout(), row.names=FALSE)"""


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
    report("200 resamples of alarm, by hill climbing", [row])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("pc", "bootstrap"):
        globals()[part]()
