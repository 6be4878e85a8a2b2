import shutil
from pathlib import PureWindowsPath

import numpy as np
import pytest

import bowlab
from bowlab import Codebook, DescriptorFiles, InputError
from bowlab.models import stored_parts


class WindowsPath(PureWindowsPath):
    def resolve(self):
        return self


def test_a_folder_on_another_drive_is_recorded_in_full(monkeypatch):
    monkeypatch.setattr(stored_parts, "Path", WindowsPath)
    for folder in (r"D:\archive\photos", r"\\server\share\photos"):
        recorded = stored_parts.seen_from(r"C:\work\photos.index", folder)
        assert WindowsPath(r"C:\work") / recorded == WindowsPath(folder)


def test_a_folder_on_the_same_drive_is_recorded_from_the_file(tmp_path):
    assert stored_parts.seen_from(tmp_path / "a/index", tmp_path / "photos") == "./../photos"


class Mine:
    def describe(self, image):
        return np.ones((4, 3)), image[:4, :4]


def test_each_refusal_about_a_part_can_be_settled_as_it_says(tmp_path):
    (tmp_path / "old").mkdir()
    np.save(tmp_path / "old/a.npy", np.eye(4))
    bowlab.save(Codebook(np.eye(4), DescriptorFiles(tmp_path / "old")), path := tmp_path / "words")
    with pytest.raises(InputError, match="Load it without that"):
        bowlab.load(path, descriptor=Mine())
    assert len(bowlab.load(path)) == 4

    moved = DescriptorFiles(shutil.move(tmp_path / "old", tmp_path / "new"))
    with pytest.raises(InputError, match=r"have moved, pass it again: .*descriptor=\.\.\."):
        bowlab.load(path)
    assert bowlab.load(path, descriptor=moved).descriptor is moved

    bowlab.save(Codebook(np.eye(4), mine := Mine()), path)
    with pytest.raises(InputError, match=r"the descriptor Mine\(\).*descriptor=\.\.\."):
        bowlab.load(path)
    assert bowlab.load(path, descriptor=mine).descriptor is mine
