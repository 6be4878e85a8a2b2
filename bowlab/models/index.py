"""Search among a folder's images, with words that stay while the images come and go."""

import json
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encodings import Encoding
from bowlab.codebooks.sampling import sample_descriptors
from bowlab.core.cache import read_member
from bowlab.core.errors import InputError, check_integer, listing
from bowlab.core.files import atomically
from bowlab.core.identity import identity
from bowlab.core.parallel import chunks
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.models.bag_of_words import BagOfWords
from bowlab.models.storage import load, save
from bowlab.models.stored_parts import seen_from
from bowlab.reading.images import ImageLike
from bowlab.reading.layouts import only_images, visible_files
from bowlab.reading.survey import as_images, content_key
from bowlab.reading.unlabelled import readable

FORMAT_VERSION = 1
# The recipe that validation chose; see benchmarks/search.py.
SIFT = DenseSIFT(6, (1.2, 1.7, 2.4, 3.4), root=True)
MAX_SIDE, N_WORDS, N_COMPONENTS, N_POINTS = 320, 64, 64, 30_000
MAX_SOURCES = 500  # images that words are learnt from


class Index:
    """A vector for each image of a folder, made with `codebook`, which never changes.

    Search is exact, by the cosine of two vectors less the mean of those in the index.
    `files` names the images within `folder`, and `vectors` has a row for each.

    >>> from bowlab import load_dataset
    >>> paths = load_dataset("demo-objects").paths
    >>> index = Index(Index.learn_codebook(paths[::40], n_words=8))
    >>> index.update(paths[0].parent)
    {'described': 40, 'kept': 0, 'dropped': 0}
    >>> index.search(paths[3:5], top=1).file.tolist()
    ['03.png', '04.png']
    """

    def __init__(self, codebook: Codebook, encoding: Encoding | str = "vlad") -> None:
        if codebook.descriptor is None:
            raise InputError("These words do not record their descriptor. Pass it to learn_words.")
        self.codebook, self.folder = codebook, Path()
        self.files: list[str] = []
        self.vectors = np.empty((0, 0), np.float32)
        self._keys: list[str] = []  # of each file's content
        self._made_by = ""
        how: dict[str, Any] = {"descriptor": codebook.descriptor, "max_side": codebook.max_side}
        self._bags = BagOfWords(codebook=codebook, encoding=encoding, **how).fit([])

    @staticmethod
    def learn_codebook(
        images: Iterable[ImageLike], descriptor: Any = None, n_words: int = N_WORDS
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
        keys = {path: content_key(path) for path in only_images(visible_files(root))}
        made_by = identity((self.codebook.descriptor, self._bags.encoding_))
        known = dict(zip(self._keys, self.vectors, strict=True)) if made_by == self._made_by else {}
        new = readable([path for path, key in keys.items() if key not in known], skip_unreadable)
        known |= zip([keys[path] for path in new], self._bags.transform(new), strict=True)
        held = {path.relative_to(root).as_posix(): k for path, k in keys.items() if k in known}
        if not held:
            raise InputError(f"{folder} holds no image that can be read.")
        present = set(held.values())
        dropped = sum(key not in present for key in self._keys)
        self.vectors = np.stack([known[key] for key in held.values()])
        self.folder, self.files, self._keys = root, list(held), list(held.values())
        self._made_by = made_by
        self._centre()
        return {"described": len(new), "kept": len(held) - len(new), "dropped": dropped}

    def _centre(self) -> None:
        """The vectors are left as they are, since a centred copy would double the memory."""
        self._mean = self.vectors.mean(axis=0, dtype=float).astype(np.float32)
        blocks = (self.vectors[rows] - self._mean for rows in chunks(len(self.files)))
        self._scales = np.concatenate([_reciprocal_lengths(block) for block in blocks])

    def search(self, queries: Iterable[ImageLike], top: int = 10) -> pd.DataFrame:
        """Each query's `top` hits: its position as `query`, `rank` from 1, `file` and `score`."""
        check_integer("top", top)
        if not self.files:
            raise InputError("The index is empty. Call update(folder) first.")
        bags, hits = self._bags.transform(queries), []
        for rows in chunks(len(bags)):
            centred = bags[rows] - self._mean
            centred *= _reciprocal_lengths(centred)[:, None]
            cosines = (centred @ self.vectors.T - (centred @ self._mean)[:, None]) * self._scales
            for query, scores in enumerate(cosines, rows.start):
                best = enumerate(np.argsort(-scores, kind="stable")[:top], 1)
                hits += [(query, rank, self.files[row], scores[row]) for rank, row in best]
        table = pd.DataFrame(hits, columns=["query", "rank", "file", "score"], dtype=object)
        return table.astype({"query": int, "rank": int, "score": float})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole or not at all. Folders are recorded as they are seen from the file."""
        header = {"format_version": FORMAT_VERSION, "files": self.files, "keys": self._keys}
        header |= {"folder": seen_from(path, self.folder), "made_by": self._made_by}
        with atomically(Path(path)) as scratch:
            save(self._bags, scratch, relative=True)
            with zipfile.ZipFile(scratch, "a") as archive:
                archive.writestr("index.json", json.dumps(header))
                with archive.open("vectors", "w", force_zip64=True) as file:
                    np.save(file, self.vectors, allow_pickle=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **parts: Any) -> Self:
        """What `save` wrote. Hand in any `descriptor` or `encoding` of your own."""
        with open(path, "rb") as file:
            try:
                archive = zipfile.ZipFile(file)
                header = json.loads(archive.read("index.json"))
                if (version := header["format_version"]) > FORMAT_VERSION:
                    raise ValueError(f"its format, {version}, needs a newer bowlab")
                vectors, folder = read_member(archive, "vectors"), Path(header["folder"])
                files, keys, made_by = header["files"], header["keys"], header["made_by"]
                if not len(files) == len(keys) == len(vectors):
                    raise ValueError("its parts do not fit together")
            except MemoryError:
                raise
            except Exception as error:  # damage shows in many ways
                raise InputError(
                    f"{path} is damaged, or is not an index that this bowlab reads ({error}). "
                    "Copy it again, or index into another file."
                ) from None
        bags = load(path, **parts)
        index = cls(bags.codebook_, bags.encoding_)
        index.folder = (Path(path).parent / folder).resolve()
        index.files, index.vectors, index._keys, index._made_by = files, vectors, keys, made_by
        index._centre()
        return index

    def paths(self, files: Iterable[str]) -> list[Path]:
        """Where these hits lie. They must still be the images that were indexed."""
        keys, names = dict(zip(self.files, self._keys, strict=True)), list(files)
        if stale := {name for name in names if content_key(self.folder / name) != keys[name]}:
            raise InputError(
                f"These images have changed, or left {self.folder}. Index their folder again:"
                + listing(sorted(stale))
            )
        return [self.folder / name for name in names]


def _reciprocal_lengths(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """0 for a vector that is the mean itself, as an only image's is."""
    lengths = np.linalg.norm(vectors, axis=1)
    return np.asarray((lengths > 1e-6) / np.maximum(lengths, 1e-6), np.float32)
