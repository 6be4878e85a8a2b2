"""The same numbers from one thread, two threads, a Dask cluster, and runs that were cut short."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from helpers import noise, write_images

import bowlab
from bowlab import BagOfWords, InputError
from bowlab.core.memory import how_many_fit
from bowlab.core.parallel import dask_client, run_tasks

distributed = pytest.importorskip("distributed")
run_on = pytest.importorskip("bowlab.core.cluster").run_on

# The steps of both papers. Each of them has tasks of its own kind.
STEPS = """
import numpy as np
import pandas as pd

import bowlab

def steps(descriptor, classify=True):
    images = bowlab.load_dataset("demo-objects").capped(70, 0)  # two chunks
    plans = [bowlab.CodebookPlan(images.paths, 16, descriptor=descriptor, random_state=seed)
             for seed in range(2)]
    bags = bowlab.encode_images(images.paths, bowlab.learn_codebooks(plans))
    if not classify:
        return pd.DataFrame({"number": np.ravel(bags)})
    found = bowlab.classify_splits(bags, images.y, bowlab.draw_splits(images, [3], 2))
    members = bowlab.train_members([one[::2] for one in bags], images.indicators[::2])
    numbers = [bags, found, members.held_out, members.scores(bags)]
    return pd.DataFrame({"number": np.concatenate([np.ravel(some) for some in numbers])})
"""
OWN_MODULES = {
    "lengths.py": "def cut(image): return image[:, :12].astype(float)",
    "rows.py": """
import lengths
class Rows:
    def describe(self, image):
        return [(6, y, 1) for y in range(len(image))], lengths.cut(image)
""",
}


def steps(descriptor=None, classify=True):
    exec(STEPS, namespace := {})
    return namespace["steps"](descriptor, classify).number.to_numpy()


def write_notebook(folder):
    cells = [
        'descriptor = None\nout = "results"',
        STEPS + 'from bowlab.study import Study\nstudy = Study("small", globals())',
        "results = steps(study.descriptor(), False)\nnp.save('numbers.npy', results.number)",
        "study.finish(results)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, folder / "small.ipynb")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOWLAB_CACHE", str(tmp_path_factory.mktemp("one-job")))
        patch.setenv("BOWLAB_JOBS", "1")
        return steps()


@contextmanager
def local_cluster(**options):
    options |= {"host": "127.0.0.1", "protocol": "tcp", "threads_per_worker": 1}
    # Its pages of metrics are served even without a dashboard.
    options |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """The workers' folder, which also holds their cache."""
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def two_workers(elsewhere):
    with local_cluster(n_workers=2, env={"BOWLAB_CACHE": str(elsewhere)}) as client:
        client.run(os.chdir, elsewhere)
        yield client


@pytest.fixture
def client(two_workers, tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOWLAB_SCHEDULER", two_workers.scheduler.address)
    return two_workers


@pytest.fixture
def write_modules(tmp_path, monkeypatch):
    def write(modules):
        for name, code in modules.items():
            (tmp_path / name).write_text(code)
        return __import__(name.removesuffix(".py"))

    monkeypatch.syspath_prepend(tmp_path)
    yield write
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_a_killed_run_on_two_threads_resumes(expected, tmp_path, empty_cache, monkeypatch):
    def stored():
        return {path: path.stat().st_ino for path in empty_cache.glob("work/*/*.npz")}

    monkeypatch.setenv("BOWLAB_JOBS", "2")
    code = "import time\nfrom bowlab.study import Study\nout = 'results'\n" + STEPS
    code += "study = Study('small', globals())\nsteps(None)\ntime.sleep(600)"
    run = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path)
    while not list(empty_cache.glob("work/bags-*/*.npz")):
        assert run.poll() is None
        time.sleep(0.005)
    run.kill()
    run.wait()
    finished = stored()
    assert not (tmp_path / "results" / "small").exists()
    assert np.array_equal(steps(), expected)
    assert finished.items() <= stored().items()


def test_a_cluster(expected, client):
    assert np.array_equal(steps(), expected)
    done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2
    assert min(done.values()) > 0
    assert sum(done.values()) > 8


def test_a_run_sends_the_users_modules(client, cli, write_modules, tmp_path, monkeypatch):
    monkeypatch.delenv("BOWLAB_SCHEDULER")
    with monkeypatch.context() as patch:
        patch.setenv("BOWLAB_CACHE", str(tmp_path / "another"))
        here = steps(write_modules(OWN_MODULES).Rows(), classify=False)
    sys.path.remove(str(tmp_path))  # the scheduler runs in this process
    del sys.modules["rows"], sys.modules["lengths"]
    write_notebook(tmp_path)
    before = client.cluster.scheduler.n_tasks
    options = "-p", "descriptor", "rows:Rows", "--scheduler", client.scheduler.address
    assert cli("run", "small.ipynb", *options)[0] == 0
    assert np.array_equal(np.load("numbers.npy"), here)
    assert client.cluster.scheduler.n_tasks > before + 3


def test_code_that_cannot_reach_the_workers_is_named(client, write_modules):
    code = "import threading\nLOCK = threading.Lock()\ndef task(): return LOCK.locked()"
    with pytest.raises(ImportError, match="'locked'"):
        list(run_tasks([write_modules({"locked.py": code}).task], "Asking"))
    with pytest.raises(TypeError, match=r"cannot pickle.*lock"):
        list(run_tasks([partial(id, threading.Lock())], "Asking"))


class Weighted:
    worth_caching = True

    def describe(self, image):
        return np.ones((len(image), 3)), image[:, :4] * np.load("weights.npy")


def test_a_worker_that_reads_other_weights_is_refused(client, elsewhere, empty_cache):
    np.save("weights.npy", [1, 1, 1, 1])
    np.save(elsewhere / "weights.npy", [1, 1, 1, 2])
    with pytest.raises(InputError, match=r"Weighted does not give on a worker"):
        bowlab.encode_images([noise()], [bowlab.Codebook(np.eye(4), Weighted())])
    assert not list(empty_cache.glob("work/bags*/*"))


def test_workers_store_descriptors_in_our_cache_or_nowhere(client, elsewhere, monkeypatch):
    for folder in (Path(), elsewhere):
        np.save(folder / "weights.npy", [1, 1, 1, 1])
    assert len(bowlab.sample_descriptors([noise(1)], 5, Weighted())) == 5
    assert not list(elsewhere.rglob("*.npz"))
    monkeypatch.setenv("BOWLAB_CACHE", str(elsewhere))
    bowlab.sample_descriptors([noise(1)], 5, Weighted())
    assert len(list(elsewhere.glob("work/descriptors*/*"))) == 1


def test_an_active_client_is_used_by_itself(two_workers):
    with distributed.Client(two_workers.scheduler.address):
        assert os.getpid() not in run_tasks([os.getpid] * 4, "Asking")
    assert set(run_tasks([os.getpid] * 4, "Asking")) == {os.getpid()}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_without_the_images_says_so(client, tmp_path):
    write_images(tmp_path, ["here.png"])
    with pytest.raises(InputError, match="Every worker needs the image folder"):
        BagOfWords(2).fit(["/proc/self/cwd/here.png"])  # another folder in each process


class FatalOnce(bowlab.DenseSIFT):
    """Kills the first worker that uses it."""

    cache_key = "sift"

    def describe(self, image):
        with suppress(ValueError, OSError):  # not on a worker, or not the first
            distributed.get_worker()
            os.mkdir(Path(os.environ["BOWLAB_CACHE"]) / "died")
            os._exit(1)
        return super().describe(image)


def test_a_cluster_that_loses_a_worker(expected, client, elsewhere):
    assert np.array_equal(steps(FatalOnce()), expected)
    assert (elsewhere / "died").exists()


def test_a_task_that_the_scheduler_gives_up_stops_the_run(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(InputError, match="gave up a task"):
        list(run_tasks([partial(os._exit, 1)], "Dying"))


def test_a_cluster_of_one_thread_is_used_and_one_of_none_is_named(monkeypatch):
    with local_cluster(n_workers=1, processes=False) as client:
        monkeypatch.setenv("BOWLAB_SCHEDULER", client.scheduler.address)
        (name,) = run_tasks([lambda: threading.current_thread().name], "Asking")
        assert "Dask" in name
        client.retire_workers(list(client.nthreads()))
        monkeypatch.setattr("bowlab.core.cluster.PATIENCE", 0.1)
        with pytest.raises(InputError, match=r"has no worker\. Start one, and run again"):
            list(run_tasks([os.getpid], "Asking"))
        monkeypatch.setattr("bowlab.core.cluster.PATIENCE", 60)
        client.cluster.scale(2)
        assert list(run_tasks([int], "Asking")) == [0]


def test_a_scheduler_that_was_restarted_is_found_again(monkeypatch):
    with local_cluster(n_workers=1, processes=False) as first:
        address = first.scheduler.address
        monkeypatch.setenv("BOWLAB_SCHEDULER", address)
        assert list(run_tasks([int], "Asking")) == [0]
        ours = dask_client()
    ours.close()  # as it would by itself, after trying for ten seconds to connect again
    with pytest.raises(InputError, match=r"its scheduler stopped.*run again"):
        run_on(ours, int)
    with local_cluster(n_workers=1, processes=False, scheduler_port=int(address.split(":")[-1])):
        assert list(run_tasks([int], "Asking")) == [0]
        dask_client().close()


def test_the_smallest_of_more_than_five_workers_is_found(monkeypatch):
    def scheduler_info(n_workers=5):  # the default of Dask 2025.4
        limits = [10**10] * 6 + [10**9]
        listed = limits if n_workers == -1 else limits[:n_workers]
        return {"workers": {n: {"memory_limit": limit} for n, limit in enumerate(listed)}}

    client = SimpleNamespace(scheduler_info=scheduler_info)
    monkeypatch.setattr(distributed, "default_client", lambda: client)
    with pytest.raises(InputError, match=r"the smallest worker has 1\.0 GB"):
        how_many_fit("It", 2 * 10**9, "Ask for less")
    assert how_many_fit("It", 2 * 10**8, "Ask for less") == 3


def test_without_dask_a_scheduler_is_refused(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    code, _, said = cli("run", "--scheduler", "unused")
    assert (code, "pip install" in said) == (1, True)
