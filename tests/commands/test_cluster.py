"""The same numbers from one thread, two threads, a Dask cluster, and runs that were cut short."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from helpers import write_images

import bowlab
from bowlab.core.parallel import run_tasks

distributed = pytest.importorskip("distributed")
STUDY = ["run", "cross_dataset", "ensemble_fusion", "-p", "datasets", "[demo-objects]"]
STUDY += ["-p", "n_runs", "2", "-p", "n_words", "32", "-p", "n_members", "2"]


def start(folder, *options):
    """A run with a cache of its own."""
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"BOWLAB_CACHE": str(folder / "cache")}
    return psutil.Popen(
        [sys.executable, "-m", "bowlab", *STUDY, *options], cwd=folder, env=environment
    )


def results(run, folder):
    assert run.wait(600) == 0
    return [(folder / "results" / name / "results.csv").read_bytes() for name in STUDY[1:3]]


def wait_for(condition, run):
    while not (found := condition()):
        assert run.poll() is None
        time.sleep(0.01)
    return found


def stored(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("cache/work/*/*.npz")}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-job")
    return results(start(folder, "--jobs", "1"), folder)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_killed_run_on_two_threads_resumes(expected, tmp_path):
    run = start(tmp_path, "--jobs", "2")
    wait_for(lambda: list(tmp_path.glob("cache/work/bags-*/*.npz")), run)
    for process in [*run.children(recursive=True), run]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    run.wait()
    finished = stored(tmp_path)
    assert not (tmp_path / "results" / "ensemble_fusion").exists()
    assert results(start(tmp_path, "--jobs", "2"), tmp_path) == expected
    assert finished.items() < stored(tmp_path).items()


def test_a_cluster(expected, client, tmp_path):
    assert results(start(tmp_path, "--scheduler", client.scheduler.address), tmp_path) == expected
    done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2
    assert min(done.values()) > 10


def test_a_cluster_that_loses_a_worker(expected, client, tmp_path):
    processes = client.run(os.getpid)
    run = start(tmp_path, "--scheduler", client.scheduler.address)
    wait_for(lambda: list(tmp_path.glob("cache/work/codebooks-*/*.npz")), run)
    busy = wait_for(lambda: [worker for worker, tasks in client.processing().items() if tasks], run)
    psutil.Process(processes[busy[0]]).kill()
    assert results(run, tmp_path) == expected


def test_an_active_client_is_used_by_itself(client):
    with distributed.Client(client.scheduler.address):
        assert os.getpid() not in run_tasks([os.getpid] * 4, "Asking")
    assert set(run_tasks([os.getpid] * 4, "Asking")) == {os.getpid()}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_without_the_images_says_so(client, tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(write_images(tmp_path, ["here.png"]))
    monkeypatch.setenv("BOWLAB_SCHEDULER", client.scheduler.address)
    with pytest.raises(bowlab.InputError, match="Every worker needs the image folder"):
        bowlab.BagOfWords(2).fit(["/proc/self/cwd/here.png"])  # another folder in each process


def test_without_dask_a_scheduler_is_refused():
    code = "import sys; sys.modules['distributed'] = None; from bowlab.commands.cli import main; "
    code += "sys.exit(main(['run', '--scheduler', 'unused']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "pip install" in done.stderr) == (1, True)
