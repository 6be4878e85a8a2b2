"""Descriptors, encodings and rules in a file: a name and settings, and never code."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from bowlab.core.errors import InputError
from bowlab.core.parts import label, part_name, part_settings, written
from bowlab.features.encodings import VLAD, FisherVector, Histogram
from bowlab.features.sift import DenseSIFT

# All that a file can cause to be made. Their settings must be plain JSON.
OURS = {kind.__name__: kind for kind in (DenseSIFT, Histogram, VLAD, FisherVector)}
_ROLES = {"describe": "descriptor", "encode": "encoding"}  # by the method that marks each


def to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping | range):
        return dict(value) if isinstance(value, Mapping) else list(value)
    role = next((role for method, role in _ROLES.items() if hasattr(value, method)), "rule")
    ours = type(value) in OURS.values()
    return {"part": role, "ours": ours, "name": part_name(value), "settings": part_settings(value)}


class Handed:
    """The user's own parts, each to stand where the file records its name and settings."""

    def __init__(self, *parts: Any) -> None:
        lists = [part if isinstance(part, list) else [part] for part in parts if part is not None]
        self.parts = [part for some in lists for part in some]
        self.needed: list[dict[str, Any]] = []
        self.missing: dict[str, str] = {}

    def from_json(self, record: dict[str, Any]) -> Any:
        if record.keys() != {"part", "ours", "name", "settings"}:
            return record
        self.needed.append(record)
        for part in self.parts:
            if to_json(part) == record:
                return part
        if record["ours"]:
            return OURS[record["name"]](**record["settings"])
        self.missing[written(record["name"], record["settings"])] = record["part"]
        return None

    def require_a_match(self, path: str | os.PathLike[str]) -> None:
        spare = ", ".join(label(part) for part in self.parts if to_json(part) not in self.needed)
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
