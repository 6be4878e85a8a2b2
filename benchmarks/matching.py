"""The matcher on real images: search, copies, and its speed beside COLMAP's and OpenCV's."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import bowlab
from benchmarks.timing import empty_cache, race, row
from bowlab.algorithms.matching.keypoints import Keypoints
from bowlab.algorithms.matching.ranking import score_by_keypoints
from bowlab.models.searching import INDEXED
from bowlab.reading.features import THUMBNAIL

N_CHOSEN_ON = 400  # the first images of UKBench, on which the settings were chosen


def images(name: str, pattern: str = "*/*") -> list[Path]:
    return sorted(Path(os.environ["BOWLAB_DATA"], name).glob(pattern))


def indexed(paths: list[Path], folder: str) -> bowlab.Index:
    """An index whose files are named by their positions in `paths`."""
    Path(folder).mkdir(exist_ok=True)
    for number, path in enumerate(paths):
        shutil.copy(path, Path(folder, f"{number}{path.suffix}"))
    index = bowlab.Index(bowlab.Index.learn_codebook(paths))
    index.update(folder)
    return index


def search(paths: list[Path], queries: list[Path], top: int) -> pd.DataFrame:
    """The hits, with each one's position in `paths` as `image`."""
    with tempfile.TemporaryDirectory() as folder:
        hits = indexed(paths, folder).search(queries, top)
    return hits.assign(image=[int(Path(file).stem) for file in hits.file])


def instances() -> None:
    views = images("ukbench1000")
    hits = search(views, views, top=4)
    right = (hits.image // 4 == hits["query"] // 4).groupby(hits["query"]).sum()
    parts = f"{right[:N_CHOSEN_ON].mean():.2f} and {right[N_CHOSEN_ON:].mean():.2f}"
    row("`ukbench1000`: right views among the first four", f"{right.mean():.2f}")
    row(f"the same for its first {N_CHOSEN_ON} queries, and for the others", parts)

    covers, photographs = images("dvd-covers", "reference/*"), images("dvd-covers", "query/*/*")
    cameras = np.array([path.parent.name for path in photographs])
    for others, name in [([], "alone"), (views, "among `ukbench1000`")]:
        hits = search(covers + others, photographs, top=1)
        is_first = hits.image == [int(path.stem) - 1 for path in photographs]
        for measure, is_found in [
            ("first", is_first),
            ("first, and a match", is_first & hits.match),
        ]:
            parts = ", ".join(f"{c} {v:.0%}" for c, v in is_found.groupby(cameras).mean().items())
            row(f"`dvd-covers` {name}: the cover is {measure}", f"{is_found.mean():.1%} ({parts})")

    hits = search(images("corridor", "reference/*"), images("corridor", "query/*"), top=1)
    row(
        "`corridor`: the right place is first",
        f"{np.mean(abs(hits.image - hits['query']) <= 2):.1%}",
    )


def unrelated() -> None:
    """Scenes that are absent from an index, and search by class with and without keypoints."""
    scenes = bowlab.load_dataset("scenes15", max_images=1000, random_state=7)
    held, absent = bowlab.split_dataset(scenes)
    hits = search(held.paths, absent.paths, top=1)
    work = f"absent scenes that get a match among {len(held)} others"
    row(work, f"{hits.match.sum()} of {len(absent)}")

    for name, n in {"scenes15": 300, "caltech101": 600, "neu-steel": 180}.items():
        dataset = bowlab.load_dataset(name, max_images=n, random_state=7)
        with tempfile.TemporaryDirectory() as folder:
            index = indexed(dataset.paths, folder)
            hits = index.search(dataset.paths, top=n)
        hits["image"] = [int(Path(file).stem) for file in hits.file]
        others = hits.image[hits.image != hits["query"]].to_numpy().reshape(n, n - 1)
        is_right = dataset.y[others] == dataset.y[:, None]
        precisions = is_right * is_right.cumsum(axis=1) / np.arange(1, n)
        ours = np.mean(precisions.sum(axis=1) / is_right.sum(axis=1))
        labels = dataset.y[[int(Path(file).stem) for file in index.files]]
        alone = bowlab.retrieval_precision(index.vectors - index.vectors.mean(axis=0), labels)
        work = f"mean average precision by class, {n} of `{name}`: with keypoints, and without"
        row(work, f"{ours:.1%} and {alone:.1%}")


def opencv_keypoints(picture: np.ndarray, max_keypoints: int) -> Keypoints:
    """OpenCV's SIFT at our settings, in our form."""
    points, descriptors = _opencv_sift(picture, max_keypoints)
    frames = [(*point.pt, point.size / 2, np.radians(point.angle)) for point in points]
    shares = descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1)
    roots = np.minimum(512 * np.sqrt(shares) + 0.5, 255).astype(np.uint8)
    return Keypoints(np.array(frames, np.float32), roots)


def _opencv_sift(picture: np.ndarray, max_keypoints: int) -> tuple:
    sift = cv2.SIFT.create(max_keypoints, contrastThreshold=0.004, enable_precise_upscale=True)
    return sift.detectAndCompute(picture, None)


def _each(function: Callable, pictures: list[np.ndarray], max_keypoints: int) -> list:
    return [function(picture, max_keypoints) for picture in pictures]


def _right_views(keypoints: list[Keypoints]) -> tuple[float, float]:
    """UKBench's score from keypoints alone, and the seconds for each query."""
    vocabulary = bowlab.default_vocabulary()
    signatures = [vocabulary.sign(own) for own in keypoints]
    inverted_file = bowlab.InvertedFile(signatures, len(vocabulary))
    no_cosines, right, start = np.zeros(len(keypoints)), 0, time.process_time()
    for number, own in enumerate(keypoints):
        query = vocabulary.sign(own, as_query=True)
        scores, is_match = score_by_keypoints(query, no_cosines, signatures, inverted_file, 20)
        right += np.sum(np.lexsort([-scores, ~is_match])[:4] // 4 == number // 4)
    return right / len(keypoints), (time.process_time() - start) / len(keypoints)


def detector() -> None:
    greys = [bowlab.read_image(path) for path in images("ukbench1000")]
    for view in (THUMBNAIL, INDEXED):
        pictures = [view.picture(grey) for grey in greys[::10]]
        detectors = {"bowlab": bowlab.detect_keypoints, "OpenCV": _opencv_sift}
        runs = {n: partial(_each, f, pictures, view.max_keypoints) for n, f in detectors.items()}
        ours, theirs = (1000 * found.seconds / len(pictures) for found in race(runs, 5).values())
        work = "{} keypoints of a {} × {} picture".format(
            view.max_keypoints, *pictures[0].shape[::-1]
        )
        times = f"{ours:.1f} ms, and {theirs:.1f} ms for OpenCV's SIFT"
        row(work, f"{times}: {theirs / ours:.1f} times as fast")
    pictures = [INDEXED.picture(grey) for grey in greys]
    scores = [
        _right_views(_each(detect, pictures, INDEXED.max_keypoints))[0]
        for detect in (bowlab.detect_keypoints, opencv_keypoints)
    ]
    row("`ukbench1000` by keypoints alone: ours, and OpenCV's", "{:.2f} and {:.2f}".format(*scores))


def colmap() -> None:
    """The same keypoints in COLMAP's vocabulary tree, with 4,096 words learnt from them."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    pictures = [INDEXED.picture(bowlab.read_image(path)) for path in images("ukbench1000")]
    keypoints = _each(bowlab.detect_keypoints, pictures, INDEXED.max_keypoints)
    sift, tree = pycolmap.FeatureExtractorType.SIFT, pycolmap.VisualIndex.create(128, 64)

    def as_floats(descriptors: np.ndarray) -> object:
        return pycolmap.FeatureDescriptorsFloat(sift, descriptors.astype(np.float32))

    building = tree.BuildOptions(
        num_visual_words=4096, num_iterations=10, num_rounds=1, num_threads=1
    )
    tree.build(building, as_floats(np.concatenate([own.descriptors for own in keypoints])[::5]))
    with (
        tempfile.TemporaryDirectory() as folder,
        pycolmap.Database.open(f"{folder}/db") as database,
    ):
        tree.write(f"{folder}/tree")
        camera = database.write_camera(
            pycolmap.Camera(model="SIMPLE_PINHOLE", width=320, height=240, params=[320, 160, 120])
        )
        for number, own in enumerate(keypoints):
            image = database.write_image(pycolmap.Image(name=str(number), camera_id=camera))
            database.write_keypoints(image, own.frames)
            database.write_descriptors(image, pycolmap.FeatureDescriptors(sift, own.descriptors))
        options = pycolmap.VocabTreePairingOptions(
            num_images=4, vocab_tree_path=f"{folder}/tree", num_threads=1
        )
        generator = pycolmap.VocabTreePairGenerator(options, database)  # which indexes the images
        start = time.process_time()
        pairs = np.array(generator.all_pairs()) - 1
        their_seconds = (time.process_time() - start) / len(keypoints)
    their_score = np.sum(pairs[:, 0] // 4 == pairs[:, 1] // 4) / len(keypoints)

    score, seconds = _right_views(keypoints)
    row(
        "a query among `ukbench1000`, from its keypoints, with the geometric check",
        f"{1000 * seconds:.1f} ms, and a score of {score:.2f}",
    )
    row(
        "the same keypoints in COLMAP's vocabulary tree, without a check",
        f"{1000 * their_seconds:.1f} ms, and a score of {their_score:.2f}",
    )


GROUP_COLUMNS = "dataset", "images", "groups", "the largest", "ms an image", "OpenCV's SIFT alone"


def groups() -> None:
    for name in ("magnetic-tiles", "busi", "elpv", "neu-steel", "odir", "scenes15", "butterflies"):
        dataset = bowlab.load_dataset(Path(os.environ["BOWLAB_DATA"], name))
        with empty_cache():
            start = time.process_time()
            sizes = np.bincount(bowlab.group_copies(dataset).groups)
            seconds = (time.process_time() - start) / len(dataset)
        sample = [
            THUMBNAIL.picture(bowlab.read_image(p)) for p in dataset.paths[:: len(dataset) // 100]
        ]
        sift = race({"OpenCV": partial(_each, _opencv_sift, sample, THUMBNAIL.max_keypoints)}, 1)
        times = [f"{1000 * value:.1f}" for value in (seconds, sift["OpenCV"].seconds / len(sample))]
        row(f"`{name}`", f"{len(dataset):,}", f"{len(sizes):,}", str(sizes.max()), *times)


def butterflies() -> None:
    """Each photograph has two augmented copies, whose names start alike. We see only pixels."""
    paths = images("butterflies")
    originals = np.array([path.name.partition(".rf.")[0] for path in paths])
    with tempfile.TemporaryDirectory() as folder:
        names = np.random.default_rng(0).permutation(len(paths))
        for name, path in zip(names, paths, strict=True):
            Path(folder, path.parent.name).mkdir(exist_ok=True)
            shutil.copy(path, Path(folder, path.parent.name, f"{name}.jpg"))
        parts = bowlab.split_dataset(bowlab.load_dataset(folder))
    by_name = originals[np.argsort(names)]
    train, test = (by_name[[int(path.stem) for path in part.paths]] for part in parts)
    work = "`butterflies`, renamed at random: test images with a sibling in training"
    row(work, f"{np.isin(test, train).sum()} of {len(test):,}")
