"""Search among a folder's images, with words that stay while the images come and go."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encodings import Encoding
from bowlab.codebooks.sampling import sample_descriptors
from bowlab.core.errors import InputError, check_integer, listing, warn
from bowlab.core.files import atomically, put_in_place, scratch_beside
from bowlab.core.identity import identity
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.protocol import Descriptor
from bowlab.models.bag_of_words import BagOfWords
from bowlab.models.index_file import Contents, IndexedFile, append_contents, read_contents
from bowlab.models.searching import INDEXED, Outline, Searcher, outlines
from bowlab.models.storage import blaming, load, save
from bowlab.reading.features import extract_features
from bowlab.reading.images import ImageLike
from bowlab.reading.masks import images_less_masks
from bowlab.reading.survey import as_images, content_key, survey
from bowlab.reading.unlabelled import readable

# The recipe that validation chose; see benchmarks/search.py.
SIFT = DenseSIFT(6, (1.2, 1.7, 2.4, 3.4), root=True)
MAX_SIDE, N_COMPONENTS, N_POINTS, MAX_SOURCES = 320, 64, 30_000, 500

_Described = tuple[IndexedFile, NDArray[np.float32]]


class Index:
    """A folder's images, ready to be searched for what a query shows and for its kind.

    Each image has a vector, which finds images of its kind, and keypoints, which find the same
    scene or object.

    Parameters
    ----------
    codebook : Codebook
        The words of the vectors, such as `Index.learn_codebook` gives. They never change.
    encoding : str or encoding
        How an image's descriptors become its vector; see `encode`.

    Attributes
    ----------
    folder : Path
        The folder that was last given to `update`.
    files : list of str
        The images' paths within that folder.
    vectors : ndarray of shape (n_files, n_features)
    """

    def __init__(self, codebook: Codebook, encoding: Encoding | str = "vlad") -> None:
        if codebook.descriptor is None:
            raise InputError("These words do not record their descriptor. Pass it to learn_words.")
        self.codebook = codebook
        self._bags = BagOfWords(
            codebook=codebook,
            encoding=encoding,
            descriptor=codebook.descriptor,
            max_side=codebook.max_side,
        ).fit([])
        self._hold(Contents(Path(), [], np.empty((0, 0), np.float32), ""))
        self._saved_keys: Counter[str] = Counter()  # the images when it was last loaded or saved

    def _hold(self, contents: Contents) -> None:
        """Take these contents as the index's own, and prepare to search them."""
        self._contents, self._searcher = contents, Searcher(contents)
        self._by_name = {file.name: file for file in contents.files}

    @property
    def folder(self) -> Path:
        return self._contents.folder

    @property
    def files(self) -> list[str]:
        return list(self._by_name)

    @property
    def vectors(self) -> NDArray[np.float32]:
        return self._contents.vectors

    @staticmethod
    def learn_codebook(
        images: Iterable[ImageLike], descriptor: Descriptor | None = None, n_words: int = 64
    ) -> Codebook:
        """Learn words that suit search, by k-means.

        Parameters
        ----------
        images : iterable of paths or arrays
            Up to 500 of them are used.
        descriptor : descriptor, optional
            By default, dense RootSIFT at four scales. PCA shortens any descriptor to 64 numbers.
        n_words : int
            The number of words.
        """
        sources = sorted(as_images(images), key=content_key)[:MAX_SOURCES]  # hash order is random
        descriptor = descriptor or SIFT
        length = sample_descriptors(sources, 1, descriptor=descriptor, max_side=MAX_SIDE).shape[1]
        bags = BagOfWords(
            n_words,
            descriptor=descriptor,
            max_side=MAX_SIDE,
            n_components=min(N_COMPONENTS, length) or None,
            method="kmeans",
            n_points=max(N_POINTS, n_words),
            random_state=0,
        )
        return bags.fit(sources).codebook_

    def update(
        self, folder: str | os.PathLike[str], skip_unreadable: bool = False
    ) -> dict[str, int]:
        """Hold the images that are in `folder` now, and describe only those that are new.

        Parameters
        ----------
        folder : path
            An image is known by its content, so it or the whole folder may have moved.
        skip_unreadable : bool
            Whether a broken file is named and left out. Otherwise it is an error.

        Returns
        -------
        counts : dict
            How many images were `described`, `kept` and `dropped`.
        """
        root = Path(os.path.abspath(folder))
        paths = images_less_masks(root)
        if isinstance(self.codebook.descriptor, DescriptorFiles):
            self.codebook.descriptor.check(paths)
        present = [self._identify(path.relative_to(root).as_posix(), path) for path in paths]

        made_by = identity((self.codebook.descriptor, self._bags.encoding_))
        earlier = self._contents
        known: dict[str, _Described] = {}  # by content
        if made_by == earlier.made_by and earlier.signatures is not None:
            for file, vector in zip(earlier.files, earlier.vectors, strict=True):
                known[file.content_key] = file, vector
        new = {root / file.name: file for file in present if file.content_key not in known}
        new_paths = readable(list(new), skip_unreadable)
        for file, vector in self._describe(root, [new[path] for path in new_paths]):
            known[file.content_key] = file, vector

        files, vectors = [], []
        for file in present:
            if file.content_key in known:
                described, vector = known[file.content_key]
                files.append(described._replace(name=file.name, stamp=file.stamp))
                vectors.append(vector)
        if not files:
            raise InputError(f"{folder} holds no image that can be read.")
        self._hold(Contents(root, files, np.stack(vectors), made_by))
        return {
            "described": len(new_paths),
            "kept": len(files) - len(new_paths),
            "dropped": (_keys(earlier) - _keys(self._contents)).total(),
        }

    def _describe(self, root: Path, files: list[IndexedFile]) -> Iterator[_Described]:
        """Yield each file, now with its pixel hash and keypoint signatures, and its vector."""
        paths = [root / file.name for file in files]
        found = zip(
            survey(paths),
            extract_features(paths, INDEXED),
            self._bags.transform(paths),
            strict=True,
        )
        for file, (fact, features, vector) in zip(files, found, strict=True):
            yield file._replace(pixel_hash=fact.pixels, signatures=features.signatures), vector

    def _identify(self, name: str, path: Path) -> IndexedFile:
        """A file's name, stamp (inode, size and times) and content hash.

        A file whose stamp has not changed since it was indexed is not read again.
        """
        stamp = None
        if path.exists():
            status = path.stat()
            stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        held = self._by_name.get(name)
        is_untouched = held is not None and held.stamp == stamp
        return IndexedFile(
            name, stamp, held.content_key if held and is_untouched else content_key(path)
        )

    def _is_in_place(self, name: str) -> bool:
        """Whether the file of this name still has the content that was indexed."""
        now = self._identify(name, self.folder / name)
        return now.content_key == self._by_name[name].content_key

    def search(self, queries: Iterable[ImageLike], top: int = 10) -> pd.DataFrame:
        """Find the images that show what each query shows, and then those most like it.

        An image that was deleted or changed since the last `update` is named and left out.

        Parameters
        ----------
        queries : iterable of paths or arrays
        top : int
            The number of hits for each query.

        Returns
        -------
        hits : DataFrame
            `query` is a position in `queries`, `rank` counts from 1, and `file` is a path within
            the folder. `score` is a likeness, which is 1 for the same picture. `match` is True if
            the hit was verified to show the same thing. Matches rank first. In an index of format 1
            that has not been updated since, `match` is missing.
        """
        check_integer("top", top)
        if not (names := self.files):
            raise InputError("The index is empty. Call update(folder) first.")
        images = as_images(queries)
        can_check = self.folder.is_dir() and any(self.folder.iterdir())
        if not can_check:
            warn(f"The indexed images are not in {self.folder} now, so hits may no longer exist.")

        rows, gone = [], set()
        rankings = self._searcher.rank(images, self._bags.transform(images), top)
        for query, hits in enumerate(rankings):
            rank = 1
            for image, score, is_match in hits:
                if names[image] in gone or (can_check and not self._is_in_place(names[image])):
                    gone.add(names[image])
                    continue
                rows.append((query, rank, names[image], score, is_match))
                if (rank := rank + 1) > top:
                    break
        if gone:
            warn(
                "These hits are left out, since their files were deleted or changed. Index the "
                f"folder again:{listing(sorted(gone))}"
            )
        table = pd.DataFrame(
            rows, columns=["query", "rank", "file", "score", "match"], dtype=object
        )
        return table.astype({"query": int, "rank": int, "score": float, "match": "boolean"})

    def outlines(self, query: ImageLike, file: str) -> tuple[Outline, Outline] | None:
        """The region that matched, in the query and in a hit, or None if no keypoints match.

        Parameters
        ----------
        query : path or array
        file : str
            A hit, as `search` names it.

        Returns
        -------
        in_query, in_hit : ndarrays of shape (n_corners, 2)
            The corners' x and y, as shares of each picture's width and height.
        """
        signatures = self._by_name[file].signatures
        return None if signatures is None else outlines(query, self.path(file), signatures)

    def path(self, file: str) -> Path:
        """Where a hit lies.

        Parameters
        ----------
        file : str
            A hit, as `search` names it. It must still be the image that was indexed.
        """
        if not self._is_in_place(file):
            raise InputError(f"{self.folder / file} has changed or moved. Index its folder again.")
        return self.folder / file

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index, whole or not at all.

        If most of its images were dropped since it was loaded or saved, the folder may have been
        the wrong one. An earlier file of that name then moves aside, and is not replaced.

        Parameters
        ----------
        path : path
            The file to write. A symbolic link is followed.
        """
        target = followed(Path(path))
        n_before = self._saved_keys.total()
        n_dropped = (self._saved_keys - _keys(self._contents)).total()
        if target.exists() and n_dropped > n_before / 2:
            with scratch_beside(target) as scratch:
                self._write(scratch)
                _, aside = put_in_place(scratch, target)
            warn(
                f"{n_dropped:,} of the index's {n_before:,} images are not in {self.folder}. "
                f"The earlier index is kept as {aside or target}."
            )
        else:
            with atomically(target) as scratch:
                self._write(scratch)
        self._saved_keys = _keys(self._contents)

    def _write(self, path: Path) -> None:
        """Write the codebook and the encoding as a zip file, and add the index's contents to it."""
        save(self._bags, path, relative=True)
        append_contents(self._contents, path)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        descriptor: Descriptor | None = None,
        encoding: Encoding | None = None,
    ) -> Self:
        """Read what `save` wrote, in this or any earlier release.

        Parameters
        ----------
        path : path
        descriptor, encoding : optional
            Any of your own that the index was made with, since a file holds no code.
        """
        source = followed(Path(path))
        contents = read_contents(source)
        bags = load(source, descriptor=descriptor, encoding=encoding)
        index = cls(bags.codebook_, bags.encoding_)
        with blaming(path, "index"):
            shape = len(contents.files), bags.transform([]).shape[1]
            index._hold(contents._replace(vectors=contents.vectors.reshape(shape)))
        index._saved_keys = _keys(contents)
        return index


def followed(path: Path) -> Path:
    """The file that a symbolic link leads to. A link into a missing folder is refused."""
    if not path.is_symlink():
        return path
    if not (target := path.resolve()).parent.is_dir():
        raise InputError(
            f"{path} is a link to {target}, whose folder is missing. Is its disk there?"
        )
    return target


def _keys(contents: Contents) -> Counter[str]:
    """Count the indexed files by their content hash."""
    return Counter(file.content_key for file in contents.files)
