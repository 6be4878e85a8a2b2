import os
import shutil
import subprocess
import sys
import threading

import numba
import pytest
from helpers import ROOT

from bowlab.kernels import compiled

x86_only = pytest.mark.skipif(not compiled.ON_X86, reason="compiles for x86 processors")
PLAIN = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
CHECK_PRODUCTS = f"""
import runpy
runpy.run_path({str(ROOT / "tests/kernels/test_product.py")!r})["test_products_are_numpys"]()
"""
PRINT_DIGESTS = """
import bowlab, skimage.data
from bowlab.core.cache import digest
from bowlab.codebooks import words
from bowlab.kernels import sift
points = bowlab.DenseSIFT(3, [0.5, 1.2], root=True).describe(skimage.data.grass())[1]
start = words.first_distinct(points, 70)
print(digest(points), digest(words.refine(points[::9], start, "kmeans", whole=True)[0]))
print(sum(sift.describe_points.stats.cache_hits.values()))
"""
PRINT_BAG = 'print(digest(bowlab.encode(points, start, pooling="sum")))'


def python(code, cwd=None, **environment):
    """The words that `code` prints in a new process."""
    seeded = "from hypothesis import settings\nsettings.load_profile('ci')\n"
    command = [sys.executable, "-c", seeded + code]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True).split()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """A folder of this processor's machine code, and what the run that compiled it printed."""
    folder = tmp_path_factory.mktemp("machine-code")
    return folder, python(PRINT_DIGESTS + PRINT_BAG, NUMBA_CACHE_DIR=folder)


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


def test_kernels_round_alike_when_fresh_and_when_read_from_disk(first_run):
    folder, (points, words, read_back, bag) = first_run
    assert read_back == "0"
    assert python(PRINT_DIGESTS + PRINT_BAG, NUMBA_CACHE_DIR=folder) == [points, words, "1", bag]


def test_a_plainer_processor_compiles_its_own_code_and_gets_the_same_words(first_run):
    folder, (points, words, *_) = first_run
    before = {path: path.read_bytes() for path in folder.rglob("*.nb?")}
    printed = python(CHECK_PRODUCTS + PRINT_DIGESTS, NUMBA_CACHE_DIR=folder, **PLAIN)
    assert printed == [points, words, "0"]
    # They share no file, so neither can overwrite the other's when both compile at once.
    assert all(path.read_bytes() == content for path, content in before.items())


@x86_only
@pytest.mark.parametrize(
    ("processor", "features", "instruction", "register"),
    [
        ("haswell", "+avx2", "vpmaddwd", "ymm"),
        ("alderlake", "+avx2,+avxvnni", "vpdpbusd", "ymm"),
        ("skylake-avx512", "+avx2,+avx512bw", "vpmaddwd", "zmm"),
        ("cascadelake", "+avx2,+avx512bw,+avx512vnni", "vpdpbusd", "zmm"),
    ],
)
def test_each_form_of_the_product(processor, features, instruction, register, tmp_path):
    """Every form must compile to its instruction. Those that can run here must also be right."""
    code = f"""
from numba import int32, typeof, uint8
from bowlab.kernels import product as form
rows = typeof(form.np.zeros((2, 2), form._OF_DESCRIPTOR))
form.multiply.compile((uint8[:, ::1], int32[:, :, ::1], rows, int32[:, ::1]))
(assembly,) = form.multiply.inspect_asm().values()
print(any("{instruction}" in line and "{register}" in line for line in assembly.splitlines()))
"""
    if compiled.FEATURES.issuperset(features.split(",")):
        code += CHECK_PRODUCTS
    target = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    assert python(code, NUMBA_CACHE_DIR=tmp_path, **target) == ["True"]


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
