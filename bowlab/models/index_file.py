"""An index as a file: a saved `BagOfWords`, with a header, the vectors and the signatures added."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.matching.signatures import Signatures, as_one_array, by_image
from bowlab.core.archives import read_member
from bowlab.core.errors import InputError
from bowlab.models.storage import blaming
from bowlab.models.stored_parts import seen_from

FORMAT_VERSION = 2


class IndexedFile(NamedTuple):
    """What an index knows of one image file, beside its vector."""

    name: str  # its path within the indexed folder
    stamp: list[int] | None  # its inode, size and times, which change whenever its content does
    content_key: str
    pixel_hash: str = ""  # this and the signatures are unknown in a file of format 1
    signatures: Signatures | None = None


class Contents(NamedTuple):
    """All that an index holds, beside its codebook and encoding."""

    folder: Path
    files: list[IndexedFile]
    vectors: NDArray[np.float32]
    made_by: str  # the identity of the descriptor and the encoding that made the vectors

    @property
    def signatures(self) -> list[Signatures] | None:
        """Each file's keypoint signatures, or None for a format 1 index that was never updated."""
        known = [file.signatures for file in self.files if file.signatures is not None]
        return known if len(known) == len(self.files) else None


def append_contents(contents: Contents, path: Path) -> None:
    """Add the contents to the zip file at `path`. The folder is recorded as seen from there."""
    header = {
        "format_version": FORMAT_VERSION,
        "folder": seen_from(path, contents.folder),
        "files": {file.name: [file.stamp, file.content_key] for file in contents.files},
        "made_by": contents.made_by,
    }
    arrays: dict[str, NDArray] = {"vectors": contents.vectors}
    if (signatures := contents.signatures) is not None:
        header["pixel_hashes"] = [file.pixel_hash for file in contents.files]
        arrays["signatures"], arrays["counts"] = as_one_array(signatures)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("index.json", json.dumps(header))
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_contents(path: Path) -> Contents:
    """What `append_contents` wrote, in this or any earlier release."""
    with open(path, "rb") as file, blaming(path, "index"), zipfile.ZipFile(file) as archive:
        header = json.loads(archive.read("index.json"))
        if header["format_version"] <= FORMAT_VERSION:
            files = [IndexedFile(name, *facts) for name, facts in header["files"].items()]
            if "pixel_hashes" in header:
                files = _with_keypoints(files, header["pixel_hashes"], archive)
            folder = (path.parent / header["folder"]).resolve()
            return Contents(folder, files, read_member(archive, "vectors"), header["made_by"])
    raise InputError(f"{path} is in a later format than this bowlab reads. Upgrade bowlab.")


def _with_keypoints(
    files: list[IndexedFile], pixel_hashes: list[str], archive: zipfile.ZipFile
) -> list[IndexedFile]:
    """The `files`, each with its pixel hash and its keypoints' signatures from the `archive`."""
    end_to_end, counts = read_member(archive, "signatures"), read_member(archive, "counts")
    signatures = by_image(end_to_end, counts)
    return [
        file._replace(pixel_hash=pixel_hash, signatures=own)
        for file, pixel_hash, own in zip(files, pixel_hashes, signatures, strict=True)
    ]
