"""SIFT, assignment and k-means, each on one thread."""

import faiss
import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances_argmin

import bowlab
from benchmarks import peers
from benchmarks.timing import race, report, row, scenes
from bowlab.features import words as learning
from bowlab.features.encoder import Encoder
from bowlab.features.encodings import Histogram
from bowlab.features.quantiser import Quantiser
from bowlab.learning.diversity import PAPER_SIFT

DICTIONARY_SIFT = bowlab.DenseSIFT()


def sift() -> None:
    images = [bowlab.read_image(path) for path in scenes(30).paths]
    for name, settings in [("step 6, 1 scale", DICTIONARY_SIFT), ("step 10, 4 scales", PAPER_SIFT)]:
        _sift(f"SIFT, {name}, {len(images)} images", images, settings)


def _sift(work: str, images: list[np.ndarray], ours: bowlab.DenseSIFT) -> None:
    frames = [ours.describe(image)[0] for image in images]
    points = [peers.keypoints(one) for one in frames]
    contenders = {
        "bowlab": lambda: [ours.describe(image)[1] for image in images],
        "OpenCV": lambda: list(map(peers.opencv_sift, images, points)),
    }
    if peers.VLFEAT:
        dsift = peers.Dsift()
        contenders["VLFeat"] = lambda: [
            [dsift(i, ours.step, s) for s in ours.scales] for i in images
        ]
    results = race(contenders, 7)
    a, b = (np.vstack(results[name].value) for name in ("bowlab", "OpenCV"))
    close = (np.linalg.norm(a - b, axis=1) <= 4)[a.any(axis=1)].mean()
    report(work, results, "OpenCV", f"{close:.2%} within a distance of 4", close >= 0.99)
    if not peers.VLFEAT:
        return row(work, "", "VLFeat", "not installed", "", "")

    cosines = []  # where the two grids come within 1.5 pixels, at the last scale
    for frame, a, by_scale in zip(
        frames, results["bowlab"].value, results["VLFeat"].value, strict=True
    ):
        (at, b), last = by_scale[-1], frame[:, 2] == frame[-1, 2]
        b = b.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)  # its angles run clockwise
        distance, nearest = KDTree(at).query(frame[last, :2])
        cosines += list((a[last] * b[nearest]).sum(axis=1)[distance <= 1.5] / 512)
    cosine = np.median(cosines) if cosines else np.nan
    report(work, results, "VLFeat", f"median cosine {cosine:.2f} at nearby points", cosine > 0.9)


def assignment() -> None:
    paths = scenes(60).paths
    for settings, n_words, kind in [(DICTIONARY_SIFT, 1000, "soft"), (PAPER_SIFT, 512, "hard")]:
        described = [settings.describe(bowlab.read_image(path))[1] for path in paths]
        (book,) = bowlab.learn_codebooks([bowlab.CodebookPlan(paths, n_words, sift=settings)])
        _assignment(described, book.words, kind)


def _assignment(described: list[np.ndarray], words: np.ndarray, kind: str) -> None:
    quantiser, floats = Quantiser(words), [d.astype(np.float32) for d in described]
    columns = np.ascontiguousarray(words.T)
    out = np.empty((max(map(len, floats)), len(words)), np.float32)
    contenders = {
        "bare product": lambda: [np.matmul(d, columns, out=out[: len(d)]) for d in floats]
    }
    if kind == "soft":
        encoder = Encoder(words, Histogram())
        contenders["bowlab"] = lambda: [encoder.encode(d) for d in described]
        contenders["plain recipe"] = lambda: [peers.plain_soft_max(d, words) for d in floats]
    else:
        index = faiss.IndexFlatL2(128)
        index.add(words)
        contenders["bowlab"] = lambda: [quantiser.assign(d) for d in described]
        contenders["faiss"] = lambda: [index.search(d, 1)[1][:, 0] for d in floats]
        contenders["scikit-learn"] = lambda: [pairwise_distances_argmin(d, words) for d in floats]
    results = race(contenders, 7)
    work = f"{kind} assignment, {len(words):,} words, {sum(map(len, floats)):,} descriptors"
    report(work, results, "bare product", "the limit", True)
    for peer in list(contenders)[2:]:
        a, b = (np.concatenate(results[name].value) for name in ("bowlab", peer))
        if kind == "soft":
            error = abs(a - b).max()
            report(work, results, peer, f"bags within {error:.0e}", error < 1e-3)
        else:
            report(work, results, peer, f"{(a == b).mean():.3%} the same", (a == b).mean() > 0.999)


def kmeans() -> None:
    sample = bowlab.sample_descriptors(scenes(600).paths, 250_000, PAPER_SIFT)
    start = learning.first_distinct(sample, 512)

    def by_faiss() -> np.ndarray:
        model = faiss.Kmeans(
            128, 512, niter=learning.KMEANS_ITERATIONS, max_points_per_centroid=10**6
        )
        model.train(sample.astype(np.float32), init_centroids=start)
        return model.centroids

    def inertia(words: np.ndarray) -> float:
        return np.square(sample - words[bowlab.nearest_words(sample, words)]).sum(dtype=float)

    results = race({"bowlab": lambda: learning.kmeans(sample, start), "faiss": by_faiss}, 3)
    ratio = inertia(results["bowlab"].value) / inertia(results["faiss"].value)
    work = "k-means (scikit-learn's), 250,000 points, 512 words"
    report(work, results, "faiss", f"inertia {ratio:.4f} of its", abs(ratio - 1) < 0.002)
