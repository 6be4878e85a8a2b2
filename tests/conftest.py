import gc
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

import bowlab

REAL_DATA = os.environ.get("BOWLAB_DATA")
# The tests' own processes fill the cores, so libraries' threads would only wait for each other.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


gc.set_threshold(10_000)  # as the command line does
# These go first, lest one worker end with them alone. While test_run.py compiles the kernels for
# all the other tests, the next two need none of those.
SLOW_FILES = ["test_run", "test_report", "test_compiled", "test_jupyterlab", "test_docs"]


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_collection_finish():
    gc.freeze()  # the modules stay, so looking for garbage among them is time lost


def pytest_runtest_setup(item):
    if item.get_closest_marker("deep") and not find_spec("transformers"):
        pytest.skip("needs the extra deep")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BOWLAB_DATA", "BOWLAB_SCHEDULER"):
            patch.delenv(name, raising=False)
        patch.setenv("BOWLAB_JOBS", "1")  # the tests of threads ask for more
        patch.setenv("BOWLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MPLBACKEND", "agg")
        yield


@pytest.fixture(autouse=True)
def _own_environment():
    """The command line passes its options on through the environment."""
    before = os.environ.copy()
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("empty-cache")
    monkeypatch.setenv("BOWLAB_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def real():
    """real(name) is that dataset's folder under BOWLAB_DATA. Without it, the test is skipped."""

    def folder(name):
        if not REAL_DATA or not (Path(REAL_DATA) / name).is_dir():
            pytest.skip(f"needs {name} under BOWLAB_DATA")
        return Path(REAL_DATA).absolute() / name

    return folder


@pytest.fixture(scope="session")
def textures(_private_cache):
    return bowlab.load_dataset("demo-textures")


@pytest.fixture(scope="session")
def pairs(_private_cache):
    return bowlab.load_dataset("demo-pairs")


@pytest.fixture
def cli(capsys):
    """Run a command in this process: (exit code, standard output, standard error)."""
    from bowlab.commands.cli import main

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
