import subprocess
import sys

import pytest
from helpers import ROOT

from bowlab import InputError
from bowlab.commands import check
from bowlab.core import memory

VERSION_2 = {
    "job/memory.max": "500000000",
    "job/memory.current": "450000000",
    "job/memory.stat": "anon 1\nactive_file 100000000\ninactive_file 150000000\n",
    "job/step/memory.max": "max",
}
VERSION_1 = {  # inside a container, whose own group is mounted as the root
    "memory/memory.limit_in_bytes": "500000000",
    "memory/memory.usage_in_bytes": "450000000",
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 250000000\n",
}


@pytest.mark.parametrize(
    ("groups", "files"), [("0::/job/step\n", VERSION_2), ("4:memory:/docker/1\n0::/\n", VERSION_1)]
)
def test_a_cgroups_limit_is_respected(tmp_path, monkeypatch, groups, files):
    for name, content in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.how_many_fit("It", 100_000_000, "Ask for less") == 2
    with pytest.raises(InputError, match=r"memory limit leaves 0\.3 GB free\. Raise step"):
        memory.descriptors_that_fit(12_000_000, 128)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_a_limit_on_the_address_space_is_respected():
    code = """
import psutil
from bowlab.core.memory import how_many_fit
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 300_000_000, -1))
print(how_many_fit("It", 100_000_000, "Ask for less"))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"2"


def test_a_command_that_runs_out_of_memory_says_so(cli, monkeypatch):
    monkeypatch.setattr(check, "summarise", lambda *_: bytearray(2**62))
    code, _, said = cli("check", "demo-objects")
    assert (code, "out of memory" in said) == (1, True)
