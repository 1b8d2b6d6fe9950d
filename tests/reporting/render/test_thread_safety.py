"""Concurrent commands leave the process's global settings as they found them."""

from concurrent.futures import ThreadPoolExecutor

import matplotlib
from threadpoolctl import threadpool_info, threadpool_limits

import prognoval as pv
from prognoval.api.blas_threads import limit_blas_threads

TABLE = {"cohort": ["A"] * 3, "group": list("xyz"), "rank": [1, 2, 3]}
TABLE |= {"events": [10, 30, 60], "patients": [100] * 3}


def test_saving_on_three_threads(tmp_path):
    result = pv.counts(TABLE)
    paths = [tmp_path / f"{number}.html" for number in range(6)]
    with matplotlib.rc_context({"font.size": 17, "svg.fonttype": "path"}):
        expected = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(result.save, paths))
        assert matplotlib.rcParams.copy() == expected
    [page] = {path.read_text("utf-8") for path in paths}
    assert "<svg" in page


def test_overlapping_commands_restore_the_blas_threads():
    def get_thread_counts():
        return {
            library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
        }

    with threadpool_limits(2, user_api="blas"):
        expected = get_thread_counts()
        first, second = limit_blas_threads(), limit_blas_threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert get_thread_counts() <= {1}
        second.__exit__(None, None, None)
        assert get_thread_counts() == expected
