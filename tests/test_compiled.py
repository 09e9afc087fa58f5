import pytest

from bestwhere.compiled import njit


@pytest.mark.parametrize("signature", [(), ("int64(int64)",)])
def test_a_kernel_runs_when_numba_has_nowhere_to_cache_it(signature):
    # Numba finds no folder for a function without a file, as for one in a read-only install.
    kernel = njit(*signature, cache=True, nogil=True)(eval("lambda x: 2 * x"))
    assert kernel(21) == 42
    assert kernel.stats.cache_path is None


def test_a_kernel_is_cached_when_it_can_be():
    assert njit(cache=True)(lambda x: x).stats.cache_path is not None
