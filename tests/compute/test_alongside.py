import threading

import pytest

from cellcue.compute.pool import alongside, thread_limit


def test_work_alongside_runs_meanwhile_unless_one_thread_is_allowed():
    begun = threading.Event()
    with thread_limit(2):
        result = alongside(lambda: begun.set() or threading.get_ident())
        assert begun.wait(60) and result() != threading.get_ident()
        with pytest.raises(ZeroDivisionError):
            alongside(lambda: 1 / 0)()
    with thread_limit(1):
        assert alongside(threading.get_ident)() == threading.get_ident()
