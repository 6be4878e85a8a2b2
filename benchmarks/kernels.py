"""SIFT, assignment and k-means, each on one thread."""

import os
import subprocess
import sys
from functools import partial

import faiss
import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances_argmin

import bowlab
from benchmarks import peers
from benchmarks.timing import race, report, row, scenes
from bowlab.algorithms import words as learning
from bowlab.kernels.compiled import FEATURES
from bowlab.models.diversity import PAPER_SIFT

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
        return row(work, "VLFeat", "", "", "not installed")

    cosines = []  # where the two grids come within 1.5 pixels, at the last scale
    for frame, a, by_scale in zip(
        frames, results["bowlab"].value, results["VLFeat"].value, strict=True
    ):
        (at, b), last = by_scale[-1], frame[:, 2] == frame[-1, 2]
        b = b.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)  # its angles run clockwise
        distance, nearest = KDTree(at).query(frame[last, :2])
        cosines += list((a[last] * b[nearest]).sum(axis=1)[distance <= 1.5] / 512)
    cosine = np.median(cosines) if cosines else np.nan
    check = f"median cosine {cosine:.2f} at nearby points"
    report(work, results, "VLFeat", check, cosine > 0.9)


def _described(settings: bowlab.DenseSIFT, n_words: int) -> tuple[list, list, np.ndarray]:
    """Some images' descriptors, the same as floats for the peers, and random words."""
    described = [settings.describe(bowlab.read_image(path))[1] for path in scenes(60).paths]
    words = learning.first_distinct(
        np.random.default_rng(0).permutation(np.vstack(described)), n_words
    )
    return described, [one.astype(np.float32) for one in described], words


def assignment() -> None:
    soft_assignment()
    _hard_assignment()


def soft_assignment(limited_to: str = "") -> None:
    described, floats, words = _described(DICTIONARY_SIFT, 1000)
    columns = np.ascontiguousarray(words.T)
    out = np.empty((max(map(len, floats)), len(words)), np.float32)
    contenders = {
        "bowlab": lambda: [bowlab.encode(d, words) for d in described],
        "the bare product": lambda: [np.matmul(d, columns, out=out[: len(d)]) for d in floats],
    }
    results = race(contenders, 15)
    plain = [peers.plain_soft_max(d, words) for d in floats]
    error = abs(np.subtract(results["bowlab"].value, plain)).max()
    work = f"`encode` of each image: soft, max, 1,000 words{limited_to}"
    check = f"bags within {error:.0e} of the plain recipe's"
    report(work, results, "the bare product", check, error < 1e-3)


def with_avx2_alone() -> None:
    """Soft assignment in a process where both our kernels and BLAS are held to AVX2."""
    if "+avx2" not in FEATURES:
        return row("`encode`, AVX2 alone", "", "", "", "this processor has no AVX2")
    limits = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "OPENBLAS_CORETYPE": "Haswell",
        "OPENBLAS_NUM_THREADS": "1",
    }
    code = "from benchmarks import kernels; kernels.soft_assignment(', AVX2 alone')"
    subprocess.run([sys.executable, "-c", code], env=os.environ | limits, check=True)


def _hard_assignment() -> None:
    described, floats, words = _described(PAPER_SIFT, 512)
    index = faiss.IndexFlatL2(128)
    index.add(words)
    contenders = {
        "bowlab": lambda: [bowlab.nearest_words(d, words) for d in described],
        "faiss": lambda: [index.search(d, 1)[1][:, 0] for d in floats],
        "scikit-learn": lambda: [pairwise_distances_argmin(d, words) for d in floats],
    }
    results, work = race(contenders, 5), "`nearest_words` of each image, 512 words"
    for peer in ("faiss", "scikit-learn"):
        same = np.equal(*(np.concatenate(results[name].value) for name in ("bowlab", peer))).mean()
        report(work, results, peer, f"{same:.3%} the same words", same > 0.999)


def kmeans() -> None:
    sample = bowlab.sample_descriptors(scenes(300).paths, 100_000, PAPER_SIFT)
    start = learning.first_distinct(sample, 512)

    def by_faiss() -> np.ndarray:
        model = faiss.Kmeans(
            128, 512, niter=learning.KMEANS_ITERATIONS, max_points_per_centroid=10**6
        )
        model.train(sample.astype(np.float32), init_centroids=start)
        return model.centroids

    def inertia(words: np.ndarray) -> float:
        return np.square(sample - words[bowlab.nearest_words(sample, words)]).sum(dtype=float)

    results = race({"bowlab": partial(learning.whole_kmeans, sample, start), "faiss": by_faiss}, 3)
    ratio = inertia(results["bowlab"].value) / inertia(results["faiss"].value)
    work, check = "k-means, 100,000 points, 512 words", f"inertia {ratio:.5f} of its"
    report(work, results, "faiss", check, abs(ratio - 1) < 0.001)
