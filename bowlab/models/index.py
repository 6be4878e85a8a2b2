"""Search among a folder's images, with words that stay while the images come and go."""

import json
import os
import zipfile
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encodings import Encoding
from bowlab.codebooks.sampling import sample_descriptors
from bowlab.core.cache import read_member
from bowlab.core.errors import InputError, check_integer
from bowlab.core.files import atomically
from bowlab.core.identity import identity
from bowlab.core.parallel import chunks
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.files import DescriptorFiles
from bowlab.models.bag_of_words import BagOfWords
from bowlab.models.storage import blaming, load, save
from bowlab.models.stored_parts import seen_from
from bowlab.reading.images import ImageLike
from bowlab.reading.masks import images_less_masks
from bowlab.reading.survey import as_images, content_key
from bowlab.reading.unlabelled import readable

FORMAT_VERSION = 1
# The recipe that validation chose; see benchmarks/search.py.
SIFT = DenseSIFT(6, (1.2, 1.7, 2.4, 3.4), root=True)
MAX_SIDE, N_COMPONENTS, N_POINTS, MAX_SOURCES = 320, 64, 30_000, 500


class Index:
    """A vector for each image of a folder, made with `codebook`, which never changes.

    Search is exact, by the cosine of two vectors less the mean of those in the index.
    `files` names the images within `folder`, and `vectors` has a row for each.
    """

    def __init__(self, codebook: Codebook, encoding: Encoding | str = "vlad") -> None:
        if codebook.descriptor is None:
            raise InputError("These words do not record their descriptor. Pass it to learn_words.")
        how: dict[str, Any] = {"descriptor": codebook.descriptor, "max_side": codebook.max_side}
        self._bags = BagOfWords(codebook=codebook, encoding=encoding, **how).fit([])
        self.codebook, self.folder, self.vectors = codebook, Path(), np.empty((0, 0), np.float32)
        self._held: dict[str, Any] = {}  # each file's stamp, and the key of its content
        self._made_by = ""

    @property
    def files(self) -> list[str]:
        return list(self._held)

    @staticmethod
    def learn_codebook(
        images: Iterable[ImageLike], descriptor: Any = None, n_words: int = 64
    ) -> Codebook:
        """Words that suit search, by k-means on up to 500 of the images."""
        some = sorted(as_images(images), key=content_key)[:MAX_SOURCES]  # by hash: at random
        how: dict[str, Any] = {"descriptor": descriptor or SIFT, "max_side": MAX_SIDE}
        length = min(N_COMPONENTS, sample_descriptors(some, 1, **how).shape[1]) or None
        how |= {"n_components": length, "method": "kmeans", "n_points": max(N_POINTS, n_words)}
        return BagOfWords(n_words, **how, random_state=0).fit(some).codebook_

    def update(
        self, folder: str | os.PathLike[str], skip_unreadable: bool = False
    ) -> dict[str, int]:
        """Hold what is in `folder` now. An image is known by its content, so it may have moved."""
        root = Path(os.path.abspath(folder))
        paths = {p.relative_to(root).as_posix(): p for p in images_less_masks(root)}
        if isinstance(self.codebook.descriptor, DescriptorFiles):
            self.codebook.descriptor.check(paths.values())
        found = {name: self._stamp_and_key(name, path) for name, path in paths.items()}
        before = [key for _, key in self._held.values()]
        made_by = identity((self.codebook.descriptor, self._bags.encoding_))
        known = dict(zip(before, self.vectors, strict=True)) if made_by == self._made_by else {}
        keys = {paths[name]: key for name, (_, key) in found.items() if key not in known}
        new = readable(list(keys), skip_unreadable)
        known |= zip([keys[path] for path in new], self._bags.transform(new), strict=True)
        if not (held := {name: pair for name, pair in found.items() if pair[1] in known}):
            raise InputError(f"{folder} holds no image that can be read.")
        self.vectors = np.stack([known[key] for _, key in held.values()])
        self.folder, self._held, self._made_by = root, held, made_by
        vars(self).pop("_centring", None)
        dropped = (Counter(before) - Counter(key for _, key in held.values())).total()
        return {"described": len(new), "kept": len(held) - len(new), "dropped": dropped}

    def _stamp_and_key(self, name: str, path: Path) -> Any:
        """A file that nothing has touched need not be read, to know its content."""
        status, held = path.stat() if path.exists() else None, self._held.get(name)
        stamp = status and [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        return held if held and held[0] == stamp else [stamp, content_key(path)]

    @cached_property
    def _centring(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The mean, and 1 over each length about it. A centred copy would double the memory."""
        mean = self.vectors.mean(axis=0, dtype=float).astype(np.float32)
        blocks = (self.vectors[rows] - mean for rows in chunks(len(self.vectors)))
        return mean, np.concatenate([_reciprocal_lengths(block) for block in blocks])

    def search(self, queries: Iterable[ImageLike], top: int = 10) -> pd.DataFrame:
        """Each query's `top` hits: its position as `query`, `rank` from 1, `file` and `score`."""
        check_integer("top", top)
        if not (files := self.files):
            raise InputError("The index is empty. Call update(folder) first.")
        bags, hits = self._bags.transform(queries), []
        mean, scales = self._centring
        for rows in chunks(len(bags)):
            centred = bags[rows] - mean
            centred *= _reciprocal_lengths(centred)[:, None]
            cosines = (centred @ self.vectors.T - (centred @ mean)[:, None]) * scales
            for query, scores in enumerate(cosines, rows.start):
                best = enumerate(np.argsort(-scores, kind="stable")[:top], 1)
                hits += [(query, rank, files[row], scores[row]) for rank, row in best]
        table = pd.DataFrame(hits, columns=["query", "rank", "file", "score"], dtype=object)
        return table.astype({"query": int, "rank": int, "score": float})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole or not at all. Folders are recorded as they are seen from the file."""
        header = {"format_version": FORMAT_VERSION, "files": self._held, "made_by": self._made_by}
        header["folder"] = seen_from(path, self.folder)
        with atomically(Path(path)) as scratch:
            save(self._bags, scratch, relative=True)
            with zipfile.ZipFile(scratch, "a") as archive:
                archive.writestr("index.json", json.dumps(header))
                with archive.open("vectors", "w", force_zip64=True) as file:
                    np.save(file, self.vectors, allow_pickle=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **parts: Any) -> Self:
        """What `save` wrote. Hand in any `descriptor` or `encoding` of your own."""
        with open(path, "rb") as file, blaming(path, "index"), zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read("index.json"))
            is_newer = header["format_version"] > FORMAT_VERSION
            vectors: Any = None if is_newer else read_member(archive, "vectors")
        if is_newer:
            raise InputError(f"{path} is in a later format than this bowlab reads. Upgrade bowlab.")
        bags = load(path, **parts)
        index = cls(bags.codebook_, bags.encoding_)
        with blaming(path, "index"):
            index.folder = (Path(path).parent / header["folder"]).resolve()
            index._held, index._made_by = header["files"], header["made_by"]
            index.vectors = vectors.reshape(len(index._held), bags.transform([]).shape[1])
        return index

    def path(self, file: str) -> Path:
        """Where a hit lies. It must still be the image that was indexed."""
        if content_key(path := self.folder / file) != self._held[file][1]:
            raise InputError(f"{path} has changed or moved. Index its folder again.")
        return path


def _reciprocal_lengths(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """0 for a vector that is the mean itself, as an only image's is."""
    lengths = np.linalg.norm(vectors, axis=1)
    return np.asarray((lengths > 1e-6) / np.maximum(lengths, 1e-6), np.float32)
