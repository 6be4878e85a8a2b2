import threading

import numba

from bowlab.core import compiled


def test_working_time_leaves_out_this_threads_compiling(monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr(compiled.time, "thread_time", lambda: next(ticks))

    def ticks_worked(work):
        start = compiled.working_time()
        work()
        return compiled.working_time() - start

    def compile_one():
        numba.njit(lambda: 1)()

    def compile_elsewhere():
        (thread := threading.Thread(target=compile_one)).start()
        thread.join()

    assert round(ticks_worked(compile_one)) == 2  # of three: the middle one was the compiler's
    assert round(ticks_worked(compile_elsewhere)) == 3
