"""What `atomically` and `scratch_beside` do on a full disk, and in a race on Windows."""

import errno
import os
import warnings
from pathlib import Path

import numpy as np
import pytest

from bowlab.core.cache import cached
from bowlab.core.files import atomically, scratch_beside


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("opening", [atomically, scratch_beside])
def test_a_full_disk_names_the_file(tmp_path, opening):
    with pytest.raises(OSError, match="No space") as error, opening(tmp_path / "model") as scratch:
        scratch.symlink_to("/dev/full")
        scratch.write_text("words")
    assert str(error.value).endswith(repr(str(tmp_path / "model")))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("inner", "named"), [("{scratch}", "model"), ("other", "other")])
def test_a_full_disk_never_names_a_scratch_file(tmp_path, inner, named):
    with (
        pytest.raises(OSError) as error,
        scratch_beside(tmp_path / "model") as scratch,
        atomically(tmp_path / inner.format(scratch=scratch.name)),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert error.value.filename == str(tmp_path / named)


@pytest.fixture
def refusals(monkeypatch):
    """The files that were not replaced, as on Windows while another program reads them."""

    def replace(source, target, replace=os.replace):
        if Path(target).exists():
            refused.append(Path(target).name)
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    refused = []
    monkeypatch.setattr(os, "replace", replace)
    return refused


def test_losing_a_race_for_a_cache_entry_is_no_fault(refusals, empty_cache):
    def compute(todo, is_first=True):
        if is_first:
            cached("bags", ["a"], lambda todo: compute(todo, False))
        return [{"bags": np.ones(3)} for _ in todo]

    with warnings.catch_warnings(action="error"):
        cached("bags", ["a", "b"], compute)
    assert refusals == ["a.npz"]
    assert sorted(path.name for path in empty_cache.glob("work/bags*/*")) == ["a.npz", "b.npz"]


def test_other_content_is_never_dropped_in_silence(tmp_path, refusals):
    (target := tmp_path / "model").write_text("old")
    with pytest.raises(PermissionError), atomically(target) as scratch:
        scratch.write_text("new")
    assert target.read_text() == "old"
