"""Writing parts (descriptors, encodings and fusion rules) into a saved file, and restoring them.

A file records a part's name and settings, and never its code. bowlab's own parts are rebuilt from
that record. A user's part must be passed to `load` again, and is checked against the record.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bowlab.codebooks.encodings import VLAD, FisherVector, Histogram
from bowlab.core.errors import InputError
from bowlab.core.parts import label, part_name, part_settings, written
from bowlab.descriptors.deep_patches import DeepPatches
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.keypoint_sift import KeypointSIFT
from bowlab.descriptors.matching_sift import MatchingSIFT
from bowlab.descriptors.pyramid_sift import PyramidSIFT

_DESCRIPTORS = DenseSIFT, PyramidSIFT, KeypointSIFT, MatchingSIFT, DeepPatches, DescriptorFiles
# The only classes that loading a file can instantiate. Their settings must be plain JSON.
OURS = {kind.__name__: kind for kind in (*_DESCRIPTORS, Histogram, VLAD, FisherVector)}
# For each class, the setting that only says where its files lie. That may differ between machines.
_LOCATION_SETTING = {"DeepPatches": "model", "DescriptorFiles": "folder"}
_ROLE_BY_METHOD = {"describe": "descriptor", "encode": "encoding"}  # any other part is a rule
_RECORD_KEYS = {"part", "ours", "name", "settings"}  # a network's record also has "weights"

_JsonObject = dict[str, Any]


def seen_from(file: str | os.PathLike[str], place: str | os.PathLike[str]) -> str:
    """Return the path to `place` from the folder of `file`, to be recorded in that file.

    The path begins with ./, which tells it apart from the name of a model on a hub. On Windows no
    relative path leads to another drive, so a `place` there keeps its absolute path.
    """
    start, end = Path(file).parent.resolve(), Path(place).resolve()
    if start.drive != end.drive:
        return end.as_posix()
    return f"./{Path(os.path.relpath(end, start)).as_posix()}"


def to_json(value: object, file: str | os.PathLike[str] | None = None) -> object:
    """Convert a value that `json` cannot write. This serves as the `default` of `json.dumps`.

    Parameters
    ----------
    value : object
        An array, a NumPy number, a mapping or a range; or else a part, which becomes a record.
    file : str or Path, optional
        The file being written. If given, a part's folder is recorded relative to that file.
    """
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    return _record_of(value, file)


def _record_of(part: object, file: str | os.PathLike[str] | None = None) -> _JsonObject:
    """Describe a descriptor, an encoding or a fusion rule as JSON: its role, name and settings.

    If `file` is given, the folder that the part reads is recorded relative to that file.
    """
    roles = (role for method, role in _ROLE_BY_METHOD.items() if hasattr(part, method))
    name, settings = part_name(part), part_settings(part)
    is_ours = type(part) in OURS.values()
    location = _LOCATION_SETTING.get(name)
    if file and is_ours and location and os.path.isabs(settings[location]):
        settings[location] = seen_from(file, settings[location])
    record = {"part": next(roles, "rule"), "ours": is_ours, "name": name, "settings": settings}
    if isinstance(part, DeepPatches):
        record["weights"] = part.weights
    return record


def _without_location(record: _JsonObject) -> _JsonObject:
    """Return a part's record without the path of its files, which may differ between machines."""
    location = _LOCATION_SETTING.get(record["name"])
    settings = {name: value for name, value in record["settings"].items() if name != location}
    return record | {"settings": settings}


class Handed:
    """The parts that a user has passed to `load`, to be matched with the records in one file.

    Give `from_json` to `json.loads` as its `object_hook`, and then call `require_a_match`. Errors
    wait until that call, since any error while parsing would be taken for damage to the file.

    Parameters
    ----------
    path : str or Path
        The file being loaded.
    *parts : object, list of objects, or None
        The user's descriptors, encodings and rules.
    """

    def __init__(self, path: str | os.PathLike[str], *parts: object) -> None:
        self._folder = Path(path).parent
        self._parts: list[object] = []
        for part in parts:
            if part is not None:
                self._parts += part if isinstance(part, list) else [part]
        self._records: list[_JsonObject] = []  # of every part that the file was made with
        self._missing: dict[str, str] = {}  # the role of each user's part that was not passed
        self._problem_with_files = ""  # why one of our descriptors cannot find its files

    def from_json(self, record: _JsonObject) -> Any:
        """Return the part that `record` stands for, or None if it cannot be had.

        A JSON object that is not the record of a part is returned as it is.
        """
        if record.keys() - {"weights"} != _RECORD_KEYS:
            return record
        wanted = _without_location(record)
        self._records.append(wanted)
        for part in self._parts:
            if _without_location(_record_of(part)) == wanted:
                return part
        if not record["ours"]:
            self._missing[written(record["name"], record["settings"])] = record["part"]
            return None
        if record["name"] in _LOCATION_SETTING:
            return self._from_its_files(record)
        return OURS[record["name"]](**record["settings"])

    def _from_its_files(self, record: _JsonObject) -> DeepPatches | DescriptorFiles | None:
        """Rebuild a descriptor that reads files: a network's weights, or stored descriptors.

        If the files cannot be used, return None, and keep the reason for `require_a_match`.
        """
        settings, location = record["settings"], _LOCATION_SETTING[record["name"]]
        if settings[location].startswith("./"):
            settings[location] = str((self._folder / settings[location]).resolve())
        try:
            if record["name"] == "DeepPatches":
                return DeepPatches.as_saved(record.get("weights", ""), **settings)
            return DescriptorFiles(**settings)
        except InputError as error:
            self._problem_with_files = str(error)
        return None

    def require_a_match(self, path: str | os.PathLike[str]) -> None:
        """Raise an InputError unless the file at `path` got every part, and used every part."""
        unused = ", ".join(
            label(part)
            for part in self._parts
            if _without_location(_record_of(part)) not in self._records
        )
        if self._problem_with_files:
            mismatch = f" It was not made with {unused}." if unused else ""
            raise InputError(
                f"The descriptor of {path} cannot be restored.{mismatch} {self._problem_with_files}"
                "\nIf its files have moved, pass it again: bowlab.load(path, descriptor=...)."
            )
        if self._missing:
            needed = " and ".join(f"the {role} {name}" for name, role in self._missing.items())
            mismatch = f", not with {unused}" if unused else ""
            keywords = ", ".join(f"{role}=..." for role in dict.fromkeys(self._missing.values()))
            raise InputError(
                f"{path} was made with {needed}{mismatch}. A saved file holds no code, so pass "
                f"that again: bowlab.load(path, {keywords}), or for a command, --descriptor "
                "module:Name."
            )
        if unused:
            raise InputError(f"{path} was not made with {unused}. Load it without that.")
