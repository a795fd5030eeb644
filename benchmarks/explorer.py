"""From a click to new bars, in a real JupyterLab. Needs chromium on PATH."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import data_path, network, report

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.explorer.lab import jupyter_lab

if __name__ == "__main__":
    rows = []
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder)) as lab:
        lab.show("pb.explore(pb.examples.asia())")
        for name in ("alarm", "andes"):
            net, started = network(name), time.perf_counter()
            lab.show(
                f"w = pb.explore(pb.load({str(data_path(f'networks/{name}.bif.gz').resolve())!r})); w"
            )
            opening, case = time.perf_counter() - started, net.sample(1, 0).iloc[0]
            given = case[np.random.default_rng(0).choice(net.nodes, 20, replace=False)].to_dict()
            clicks = [
                lab.click_seconds(node, net.states[node].index(given[node])) for node in given
            ]
            assert lab.value("w.evidence") == given
            rows.append(
                {"Network": name, "Nodes": len(net.nodes), "Opening, s": opening}
                | {
                    "Click, median ms": 1000 * statistics.median(clicks),
                    "Slowest, ms": 1000 * max(clicks),
                }
            )
    report("The explorer: 20 clicks, each adding a finding", rows)
