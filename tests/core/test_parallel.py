import threading

import pytest

from napari_histonuclei.core.errors import Cancelled
from napari_histonuclei.core.parallel import Workers


def test_results_keep_their_order_when_a_later_one_ends_first():
    second_is_done = threading.Event()

    def square(number):
        if number == 0:
            assert second_is_done.wait(20)
        second_is_done.set()
        return number**2

    assert list(Workers(2).map(square, range(3))) == [0, 1, 4]


def test_a_cancel_leaves_all_but_a_few_items_unstarted_and_no_thread_running():
    started, before = [], set(threading.enumerate())

    def progress(share):
        if share >= 0.1:
            raise Cancelled

    with pytest.raises(Cancelled):
        list(Workers(2).map(started.append, range(100), progress))
    assert 10 <= len(started) <= 14
    assert set(threading.enumerate()) <= before
