import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pgm_bayes as pb
from pgm_bayes.runtime import atomic_write, progress
from pgm_bayes.runtime.threads import in_threads
from tests.support import mixed_table, split


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    code = "import pgm_bayes as pb; pb.fit_network([('好瓜', '色泽')], pb.examples.watermelon())"
    assert "compiling" in run(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr == ""


def test_a_cache_folder_is_found_when_home_is_unusable(tmp_path):
    code = "from pgm_bayes.kernels.compiling.cache_folder import cache_root; print(cache_root())"
    unusable = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull + "/x")
    assert run(code, TMPDIR=str(tmp_path), **unusable).stdout.startswith(str(tmp_path))


def test_importing_loads_nothing_heavy():
    assert (
        run("import sys, pgm_bayes.cli; print({'numpy', 'pandas'} & set(sys.modules))").stdout
        == "set()\n"
    )


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    atomic_write.write_whole(tmp_path / "a", b"old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(pb.PgmBayesError, match="No space"):
        atomic_write.write_whole(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert list(progress.progress(range(3), "Working")) == [0, 1, 2]
    assert ("Working" in stream.getvalue()) == terminal


def test_an_interruption_stops_the_queue():
    started = []

    def work(item):
        started.append(item)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, range(1000), 2))
    assert len(started) < 10


def test_the_compile_command_covers_every_kernel():
    code = """if True:
        import importlib, pkgutil, pgm_bayes
        from pgm_bayes.precompile import GROUPS
        from pgm_bayes.kernels.compiling.decorators import KERNELS
        for layer in ("kernels",):
            package = importlib.import_module(f"pgm_bayes.{layer}")
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)
        for group in GROUPS.values():
            group()
        compiled = {kernel: len(kernel.signatures) for kernel in KERNELS}
        inner = {"set_family", "penalised_neighbours", "add_stratum"}
        print({k.__name__ for k in KERNELS if k.stats.cache_path and not k.signatures} - inner)

        from tests.support import WITH_ENSEMBLE, mixed_table, split, with_holes
        X, y = split(mixed_table())
        for kind in WITH_ENSEMBLE:
            kind(missing="em").fit(with_holes(X, 0.2), y, sample_weight=X["size"]).predict(X)
            kind().fit(X.astype({"colour": "category"}), y).explain({})
        print({k.__name__ for k in KERNELS if len(k.signatures) != compiled[k]})
    """
    assert run(code, PYTHONPATH=str(Path(__file__).parents[2])).stdout == "set()\nset()\n"


def test_a_small_complete_table_needs_no_packing_planner_or_buckets():
    code = """if True:
        import pgm_bayes as pb
        from pgm_bayes.kernels import counting, elimination, packing, planning
        X = pb.examples.wine()
        y = X.pop("cultivar")
        pb.TAN().fit(X, y).predict_proba(X)
        spared = counting.tally_lanes, packing.pack_bits, packing.pack_bitmaps, planning.greedy_plan
        print([kernel.__name__ for kernel in spared if kernel.signatures])
        print([str(buckets) for *_, buckets, mass in elimination.eliminate.signatures])
    """
    assert run(code).stdout == "[]\n['none']\n"


def test_the_predict_command_does_without_the_slow_imports(tmp_path):
    X, y = split(mixed_table())
    model, table = str(tmp_path / "a.json"), str(tmp_path / "a.csv")
    pb.save(pb.TAN().fit(X, y), model)
    X.to_csv(table)
    code = (
        f"import sys; from pgm_bayes.cli import main; assert not main({['predict', model, table]});"
        "print({'sklearn', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert run(code).stdout.endswith("\nset()\n")
