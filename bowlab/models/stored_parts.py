"""Descriptors, encodings and rules in a file: a name and settings, and never code."""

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
from bowlab.descriptors.pyramid_sift import PyramidSIFT

_DESCRIPTORS = DenseSIFT, PyramidSIFT, KeypointSIFT, DeepPatches, DescriptorFiles
# All that a file can cause to be made. Their settings must be plain JSON.
OURS = {kind.__name__: kind for kind in (*_DESCRIPTORS, Histogram, VLAD, FisherVector)}
# The settings that only say where files lie, which may differ on the machine that loads.
_PLACES = {"DeepPatches": "model", "DescriptorFiles": "folder"}
_ROLES = {"describe": "descriptor", "encode": "encoding"}  # by the method that marks each


def seen_from(file: str | os.PathLike[str], place: str | os.PathLike[str]) -> str:
    """The way from a file's folder to a place. It starts with ./, as no name on a hub does."""
    start, end = Path(file).parent.resolve(), Path(place).resolve()
    way = os.path.relpath(end, start) if start.drive == end.drive else end.name
    return f"./{Path(way).as_posix()}"


def to_json(value: Any, file: str | os.PathLike[str] | None = None) -> Any:
    """Given the `file` that it is for, a place is written as it is seen from there."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping | range):
        return dict(value) if isinstance(value, Mapping) else list(value)
    role = next((role for method, role in _ROLES.items() if hasattr(value, method)), "rule")
    ours = type(value) in OURS.values()
    record = {"part": role, "ours": ours, "name": part_name(value)}
    weights = {"weights": value.weights} if isinstance(value, DeepPatches) else {}
    settings, place = part_settings(value), _PLACES.get(part_name(value), "")
    if file and ours and os.path.isabs(settings.get(place, "")):
        settings[place] = seen_from(file, settings[place])
    return record | {"settings": settings} | weights


def _anywhere(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"settings": record["settings"] | {_PLACES.get(record["name"]): None}}


class Handed:
    """The user's own parts, each to stand where the file records its name and settings."""

    def __init__(self, path: str | os.PathLike[str], *parts: Any) -> None:
        self.home = Path(path).parent
        lists = [part if isinstance(part, list) else [part] for part in parts if part is not None]
        self.parts = [part for some in lists for part in some]
        self.needed: list[dict[str, Any]] = []
        self.missing: dict[str, str] = {}
        self.unavailable = ""

    def from_json(self, record: dict[str, Any]) -> Any:
        if record.keys() - {"weights"} != {"part", "ours", "name", "settings"}:
            return record
        self.needed.append(_anywhere(record))
        for part in self.parts:
            if _anywhere(to_json(part)) == _anywhere(record):
                return part
        if record["ours"] and record["name"] in _PLACES:
            return self._from_its_files(record)
        if record["ours"]:
            return OURS[record["name"]](**record["settings"])
        self.missing[written(record["name"], record["settings"])] = record["part"]
        return None

    def _from_its_files(self, record: dict[str, Any]) -> Any:
        """What is wrong with those files is no fault of the model's, so it is told later."""
        settings, place = record["settings"], _PLACES[record["name"]]
        if settings[place].startswith("./"):
            settings[place] = str((self.home / settings[place]).resolve())
        try:
            if record["name"] == "DeepPatches":
                return DeepPatches.as_saved(record.get("weights", ""), **record["settings"])
            return DescriptorFiles(**record["settings"])
        except InputError as error:
            self.unavailable = str(error)
        return None

    def require_a_match(self, path: str | os.PathLike[str]) -> None:
        unused = [part for part in self.parts if _anywhere(to_json(part)) not in self.needed]
        spare = ", ".join(map(label, unused))
        if self.unavailable:
            raise InputError(
                f"{path} cannot have its descriptor{f', which is not {spare}' if spare else ''}. "
                f"{self.unavailable}\nIf its files have moved: bowlab.load(path, descriptor=...)."
            )
        if self.missing:
            parts = " and ".join(f"the {role} {name}" for name, role in self.missing.items())
            keywords = ", ".join(f"{role}=..." for role in dict.fromkeys(self.missing.values()))
            raise InputError(
                f"{path} was made with {parts}{f', not with {spare}' if spare else ''}. A file "
                f"holds no code, so hand that in: bowlab.load(path, {keywords}), or for a command, "
                "--descriptor module:Name."
            )
        if spare:
            raise InputError(f"{path} was not made with {spare}. Load it without.")
