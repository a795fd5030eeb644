"""Streaming from Parquet and CSV, and two Dask workers. Needs about 4 GB of temporary disk."""

import json
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import network, report, run_python, timed
from distributed import Client, LocalCluster

import pgm_bayes as pb
from pgm_bayes.runtime.dask_partitions import DaskParts

TARGET, GROUP = "HYPOVOLEMIA", 1_000_000
# Each is timed inside its process, after the imports.
MEASURED = """
import contextlib, io, json, re, time
import pandas, pyarrow.csv, pyarrow.parquet, pgm_bayes as pb
from pgm_bayes.cli import main
pb.TAN().fit([["a", "b"]], [0])
started = time.perf_counter()
with contextlib.redirect_stdout(io.StringIO()):
    {}
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print(json.dumps([time.perf_counter() - started, int(peak[1]) / 1024]))
"""
READERS = {
    ".parquet": "[b.to_pandas().shape for b in pyarrow.parquet.ParquetFile({!r}).iter_batches(500_000)]",
    ".csv": "[chunk.shape for chunk in pandas.read_csv({!r}, chunksize=100_000)]",
}


def write(path, n_rows, as_text):
    """Fresh rows of alarm in each group. Gives the counts of the class."""
    alarm, writer, counts = network("alarm"), None, 0
    for seed in range(n_rows // GROUP):
        rows = alarm.sample(GROUP, seed)
        table = pa.Table.from_pandas(rows, preserve_index=False)
        if as_text:
            table = table.cast(pa.schema([(name, pa.string()) for name in rows.columns]))
        if writer is None and path.suffix == ".csv":
            writer = pa.csv.CSVWriter(
                path, table.schema, write_options=pa.csv.WriteOptions(quoting_style="none")
            )
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
        counts = counts + rows[TARGET].value_counts().sort_index()
    writer.close()
    return sorted(counts)


def measured(code):
    return json.loads(run_python(MEASURED.format(code))[1])


def streaming(folder):
    rows, model = [], str(Path(folder, "tan.json"))
    for name, n_rows, as_text in [
        ("categories.parquet", 5_000_000, False),
        ("categories.parquet", 50_000_000, False),
        ("text.parquet", 5_000_000, True),
        ("text.csv", 5_000_000, True),
    ]:
        path = Path(folder, name)
        counts = write(path, n_rows, as_text)
        fit = f"assert not main({['fit', str(path), '-t', TARGET, '-m', 'tan', '-o', model]})"
        runs = [
            (*measured(fit), measured(READERS[path.suffix].format(str(path)))[0]) for _ in range(3)
        ]
        ours, peak, reading = np.median(runs, axis=0)
        assert sorted(pb.load(model).network_.fit_record.statistics[0]) == counts
        rows.append(
            {"File": name, "Rows": f"{n_rows:,}", "Fit, s": ours, "Just reading, s": reading}
            | {"Ratio": ours / reading, "Peak of the process, MB": peak}
        )
        path.unlink()
    report("pgm-bayes fit --model tan, 37 columns", rows)


def two_workers(folder):
    path, passes, reduced = Path(folder, "a.parquet"), [], DaskParts.reduced
    write(path, 5_000_000, False)

    def counted(*arguments):
        passes.append(result := reduced(*arguments))
        return result

    DaskParts.reduced = counted
    works = {
        "TAN": lambda data: pb.TAN().fit(data.drop(columns=TARGET), data[TARGET]).graph_,
        "hill_climb": pb.hill_climb,
    }
    rows, whole = [], pq.read_table(path).to_pandas()
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        for name, work in works.items():
            alone, expected = timed(lambda work=work: work(whole), 1)
            work(dd.from_pandas(whole[:20_000], 8))  # Loads the kernels on the workers.
            passes.clear()
            started = time.perf_counter()
            found = work(dd.read_parquet(path, split_row_groups=True))
            seconds = time.perf_counter() - started
            assert set(found.edges) == set(expected.edges)
            counts = [sum(a.nbytes for a in r) for r in passes if isinstance(r[0], np.ndarray)]
            rows.append(
                {
                    "Work": name,
                    "Two workers, s": seconds,
                    "In memory, s": alone,
                    "Passes": len(passes),
                }
                | {
                    "Of them, counting": len(counts),
                    "Counts that came back, kB": sum(counts) / 1000,
                }
            )
    report("5,000,000 rows of 37 columns from Parquet, in five partitions", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (streaming, two_workers):
            part(scratch)
