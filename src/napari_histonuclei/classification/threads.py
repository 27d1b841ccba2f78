"""Our matrices are small, and numpy's and scipy's pools of threads would only fight over them."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding them takes longer than a quick fit


def one_blas_thread() -> AbstractContextManager[object]:
    return _pools().limit(limits=1, user_api="blas")
