"""A kernel runs whatever the state of its cache."""

import errno
from runpy import run_path

import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = "from prognoval.kernels.compile import kernel\n@kernel\ndef double(x): return 2 * x\n"


@pytest.fixture
def load_kernel(tmp_path):
    (path := tmp_path / "loop.py").write_text(SOURCE)
    return lambda: run_path(str(path), run_name=__name__)["double"]


def test_a_full_disk(load_kernel, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail)
    assert load_kernel()(2) == 4


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_rebuilt(pattern, load_kernel, tmp_path):
    load_kernel()(1)
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:10])
    assert load_kernel()(2) == 4
    cached = load_kernel()
    assert (cached(3), cached.stats.cache_hits.total()) == (6, 1)
