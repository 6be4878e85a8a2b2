import os
import subprocess
import sys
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


def test_kernels_round_alike_when_fresh_and_when_read_from_disk(tmp_path):
    code = """
import bowlab, skimage.data
from bowlab.core.cache import digest
descriptors = bowlab.DenseSIFT(2).describe(skimage.data.grass())[1]
print(digest(descriptors, bowlab.encode(descriptors, descriptors[::500], pooling="sum")))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert list(tmp_path.rglob("*.nbc"))
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == fresh
