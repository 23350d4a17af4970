import threading

import pytest

from localization.cores import beside, spread


@pytest.fixture(autouse=True)
def _threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


def test_nested_calls_keep_their_order():
    rows = spread(lambda row: spread(lambda column: (row, column), range(9)), range(9))
    assert rows == [[(row, column) for column in range(9)] for row in range(9)]
    assert spread(str, []) == []


def test_the_first_piece_stays_with_the_caller_and_a_helpers_error_reaches_it():
    both = threading.Barrier(2, timeout=30)

    def where():
        both.wait()
        return threading.current_thread()

    own, other = beside(where, where)
    assert own is threading.current_thread() is not other
    with pytest.raises(ZeroDivisionError):
        beside(where, lambda: where() and 1 / 0)


def test_a_limit_of_one_starts_no_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert set(spread(lambda _: threading.get_ident(), range(99))) == {threading.get_ident()}
