import numba
import pytest

from pgm_bayes.kernels.compiling import decorators as compiling


def twice(x):
    return 2 * x


def flip_a_bit(content):
    at = len(content) // 4
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda c: b"", lambda c: c[: len(c) // 2], lambda c: bytes(len(c)), flip_a_bit]
)
def test_a_damaged_cache_file_is_rebuilt(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(compiling, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(compiling, "KERNELS", {})

    def hits(*arguments):
        compiled = compiling.kernel(twice)
        assert [compiled(x) for x in arguments] == [2 * x for x in arguments]
        return sum(compiled.stats.cache_hits.values())

    assert hits(3, 0.25) == 0
    for path in tmp_path.rglob(f"*.{suffix}"):
        path.write_bytes(damage(path.read_bytes()))
    assert hits(0.25, 3) == 0
    assert hits(3, 0.25) == 2
