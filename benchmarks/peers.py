"""The same work, done with other libraries."""

import ctypes
import ctypes.util

import cv2
import numpy as np
from scipy.special import softmax
from sklearn.metrics import average_precision_score, euclidean_distances
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

VLFEAT = ctypes.util.find_library("vl")
_FLOAT, _L2, _ROOTS_AND_UNIT_PARTS, _size = 1, 1, 3, ctypes.c_uint64  # as its headers have them


def keypoints(frames: np.ndarray) -> dict[float, list[cv2.KeyPoint]]:
    return {
        scale: [cv2.KeyPoint(x, y, 2 * scale, 0) for x, y, s in frames.tolist() if s == scale]
        for scale in dict.fromkeys(frames[:, 2].tolist())
    }


def opencv_sift(image: np.ndarray, points: dict[float, list[cv2.KeyPoint]]) -> np.ndarray:
    return np.vstack([cv2.SIFT_create(sigma=s).compute(image, at)[1] for s, at in points.items()])


class _DsiftFilter(ctypes.Structure):
    """The head of VlDsiftFilter. Its accessors are inline, so the library does not export them."""

    _fields_ = (
        ("geometry", ctypes.c_int * 13),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("n", ctypes.c_int),
        ("length", ctypes.c_int),
        ("frames", ctypes.POINTER(ctypes.c_double)),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


class Dsift:
    """VLFeat's fast approximation: a flat window, whole-pixel cells and a square grid."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL(VLFEAT)
        self.library.vl_dsift_new_basic.restype = ctypes.POINTER(_DsiftFilter)

    def __call__(self, image: np.ndarray, step: int, scale: float) -> tuple[np.ndarray, np.ndarray]:
        blur = max(scale**2 - 0.25, 0.01) ** 0.5
        pixels = cv2.GaussianBlur(image.astype(np.float32), (0, 0), blur)
        return self.unblurred(pixels, step, round(3 * scale))

    def unblurred(self, pixels: np.ndarray, step: int, cell: int) -> tuple[np.ndarray, np.ndarray]:
        pointer = self.library.vl_dsift_new_basic(*pixels.shape[::-1], step, cell)
        state = pointer.contents
        state.flat_window = 1
        self.library.vl_dsift_process(pointer, ctypes.c_void_p(pixels.ctypes.data))
        points = np.ctypeslib.as_array(state.frames, (state.n, 4))[:, :2].copy()
        descriptors = np.ctypeslib.as_array(state.descriptors, (state.n, 128)).copy()
        self.library.vl_dsift_delete(pointer)
        return points, descriptors


class Vlad:
    """VLFeat's VLAD, with words found as in its recognition app: two k-d trees, 15 comparisons."""

    def __init__(self, words: np.ndarray) -> None:
        self.library, self.words = ctypes.CDLL(VLFEAT), words
        self.library.vl_set_num_threads(_size(1))
        self.library.vl_kdforest_new.restype = ctypes.c_void_p
        length = _size(words.shape[1])
        self.forest = ctypes.c_void_p(self.library.vl_kdforest_new(_FLOAT, length, _size(2), _L2))
        self.library.vl_kdforest_build(self.forest, _size(len(words)), words.ctypes)
        self.library.vl_kdforest_set_max_num_comparisons(self.forest, _size(15))

    def nearest(self, points: np.ndarray) -> np.ndarray:
        found = np.empty(len(points), np.uint32)
        query = self.library.vl_kdforest_query_with_array
        query(self.forest, found.ctypes, _size(1), _size(len(points)), None, points.ctypes)
        return found

    def encode(self, points: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        (k, d), n = map(_size, self.words.shape), len(points)
        shares, bag = np.zeros((n, k.value), np.float32), np.empty(self.words.size, np.float32)
        shares[np.arange(n), nearest] = 1
        words, data = (self.words.ctypes, d, k), (points.ctypes, _size(n), shares.ctypes)
        self.library.vl_vlad_encode(bag.ctypes, _FLOAT, *words, *data, _ROOTS_AND_UNIT_PARTS)
        return bag


def plain_soft_max(descriptors: np.ndarray, words: np.ndarray, sigma: float = 60) -> np.ndarray:
    distances = euclidean_distances(descriptors.astype(np.float32, copy=False), words, squared=True)
    return softmax(-distances / (2 * sigma**2), axis=1).max(axis=0)


def plain_detectors(
    bags: np.ndarray, y: np.ndarray, folds: np.ndarray, test: np.ndarray, grid: list[dict]
) -> np.ndarray:
    """Test margins of an RBF SVC per concept, at the grid's best mean average precision."""

    def precision(settings: dict) -> float:
        options = {"cv": PredefinedSplit(folds), "method": "decision_function"}
        held = np.transpose([cross_val_predict(SVC(**settings), bags, c, **options) for c in y.T])
        return sum(average_precision_score(y[folds == f], held[folds == f]) for f in set(folds))

    best = max(grid, key=precision)
    return np.transpose([SVC(**best).fit(bags, c).decision_function(test) for c in y.T])
