"""Reading a clean 100 MB CSV beside pandas; drawing."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import network, report, timed, timed_in_turn

import pgm_bayes as pb


def reading(folder):
    rng, rows = np.random.default_rng(0), []
    tables = {
        "labels": network("alarm").sample(20_000, 0),
        "whole numbers": pd.DataFrame(rng.integers(0, 1000, (20_000, 30))).add_prefix("n"),
        "floats": pd.DataFrame(rng.normal(size=(20_000, 20)).round(5)).add_prefix("x"),
    }
    tables["mixed"] = pd.concat([table.iloc[:, :8] for table in tables.values()], axis=1)
    for kind, table in tables.items():
        path = Path(folder, "table.csv")
        header, _, body = table.to_csv(index=False).partition("\n")
        path.write_text(f"{header}\n{body * round(1e8 / len(body))}")
        (ours, found), (theirs, expected) = timed_in_turn(
            [lambda p=path: pb.read_table(p), lambda p=path: pd.read_csv(p)], 3
        )
        pd.testing.assert_frame_equal(found, expected)
        rows.append(
            {
                "Columns": kind,
                "Ours, s": ours,
                "pandas, s": theirs,
                "Share of pandas' time": ours / theirs,
            }
        )
    report("Reading a clean CSV of 100 MB", rows)


def drawing(folder):
    rows = []
    for name in ("alarm", "andes"):
        net = network(name)
        rows.append(
            {"Network": name}
            | {
                f"{s}, s": timed(lambda n=net, s=s: pb.draw(n, Path(folder, f"a.{s}")), 3)[0]
                for s in ("png", "svg", "pdf")
            }
        )
    report("Drawing", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (reading, drawing):
            part(scratch)
