import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ROOT
from numba.core.compiler_lock import global_compiler_lock

from bowlab.kernels import compiled

PLAIN = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
# A processor's features, and the instruction and register of its product.
FORMS = {
    "haswell": ("+avx2", "vpmaddwd", "ymm"),
    "alderlake": ("+avx2,+avxvnni", "vpdpbusd", "ymm"),
    "skylake-avx512": ("+avx2,+avx512bw", "vpmaddwd", "zmm"),
    "cascadelake": ("+avx2,+avx512bw,+avx512vnni", "vpdpbusd", "zmm"),
}
CHECK_PRODUCTS = f"""
import hypothesis, runpy
hypothesis.settings.load_profile("ci")
runpy.run_path({str(ROOT / "tests/kernels/test_product.py")!r})["test_products_are_numpys"]()
"""
PRINT_DIGESTS = """
import bowlab, skimage.data
from bowlab.core.cache import digest
from bowlab.algorithms import words
from bowlab.kernels import sift
points = bowlab.DenseSIFT(3, [0.5, 1.2], root=True).describe(skimage.data.grass()[:200])[1]
start = words.first_distinct(points, 70)
print(digest(points), digest(words.refine(points[::9], start, "kmeans", whole=True)[0]))
print(sift.describe_points._cache._cache_file._index_name)
print(sum(sift.describe_points.stats.cache_hits.values()))
"""
PRINT_BAG = 'print(digest(bowlab.encode(points, start, pooling="sum")))'
PRINT_ASSEMBLY = """
from numba import int32, intp, njit
from bowlab.kernels.product import multiply_tile
types = int32[:, ::1], int32[:, :, ::1], int32[:, ::1], intp
tile = njit(types)(lambda rows, tiles, out, i: multiply_tile(rows, tiles, out, i, i))
print(*("".join(line.split()) for line in tile.inspect_asm(types).splitlines()))
"""


def python(code, cwd=None, **environment):
    """The words that `code` prints in a new process."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    command = [sys.executable, "-c", f"import gc; gc.disable()\n{code}"]  # which is quicker
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True).split()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """What each process prints; they run side by side.

    Other processors keep their machine code beside this one's, as on a shared installation.
    """
    empty = {"NUMBA_CACHE_DIR": tmp_path_factory.mktemp("machine-code")}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        twice = pool.submit(lambda: [python(PRINT_DIGESTS + PRINT_BAG, **empty) for _ in range(2)])
        started = {
            "twice": twice,
            "plain": pool.submit(python, CHECK_PRODUCTS + PRINT_DIGESTS, **PLAIN),
        }
        for name, (features, *_) in FORMS.items() if compiled.ON_X86 else []:
            code = PRINT_ASSEMBLY + CHECK_PRODUCTS * (set(features.split(",")) <= compiled.FEATURES)
            started[name] = pool.submit(
                python, code, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features
            )
    return started


def test_working_time_leaves_out_this_threads_compiling(monkeypatch):
    clock = threading.local()  # which moves only when a thread is told to spend time
    monkeypatch.setattr(time, "thread_time", lambda: getattr(clock, "seconds", 0))

    def spend(seconds):
        clock.seconds = time.thread_time() + seconds

    def compile_for(seconds):
        with global_compiler_lock:
            spend(seconds / 2)
            with global_compiler_lock:  # as when one kernel needs another
                spend(seconds / 2)

    start = compiled.working_time()
    spend(1)
    compile_for(10)
    elsewhere = threading.Thread(target=compile_for, args=[100])
    elsewhere.start()
    elsewhere.join()
    spend(2)
    assert compiled.working_time() - start == pytest.approx(3)


def test_kernels_round_alike_when_fresh_and_when_read_from_disk(runs):
    (points, words, name, read_back, bag), again = runs["twice"].result()
    assert read_back == "0"
    assert again == [points, words, name, "1", bag]


def test_a_plainer_processor_has_its_own_code_and_gets_the_same_words(runs):
    ours, theirs = runs["twice"].result()[0], runs["plain"].result()
    assert theirs[:2] == ours[:2]
    assert theirs[2] != ours[2]  # so neither can overwrite the other's when both compile at once


@pytest.mark.skipif(not compiled.ON_X86, reason="compiles for x86 processors")
@pytest.mark.parametrize("processor", FORMS)
def test_each_form_of_the_product(runs, processor):
    """Every form must compile to its instruction. Those that can run here must also be right."""
    _, instruction, register = FORMS[processor]
    assert any(instruction in line and register in line for line in runs[processor].result())


def test_changing_a_kernel_renews_those_of_other_files_that_use_it(tmp_path):
    core = tmp_path / "copy" / "core"
    core.mkdir(parents=True)
    shutil.copy(compiled.__file__, core)
    header = "from compiled import kernel\n@kernel\n"
    outer = "from inner_kernel import inner\n" + header + "def outer(): return inner()"
    (core / "outer_kernel.py").write_text(outer)
    for value in ("1", "22"):
        (core / "inner_kernel.py").write_text(header + f"def inner(): return {value}")
        assert python("from outer_kernel import outer; print(outer())", core) == [value]
