"""Signatures, the inverted file, geometry and pixels."""

import hashlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import scene, with_logo
from scipy.spatial.distance import cdist

import bowlab
from bowlab.algorithms.matching.inverted_file import plain_neighbours
from bowlab.algorithms.matching.keypoints import mirror_descriptors
from bowlab.algorithms.matching.signatures import ROTATION, SIGNATURE


def signed(picture, as_query=False):
    return bowlab.default_vocabulary().sign(bowlab.detect_keypoints(picture, 300), as_query)


def test_what_stored_signatures_depend_on_never_changes():
    fixed = (
        bowlab.default_vocabulary().words.astype("u1").tobytes() + ROTATION.astype("i1").tobytes()
    )
    assert hashlib.sha256(fixed).hexdigest()[:16] == "5ce0ac8a0ec79cbd"
    assert np.array_equal(ROTATION @ ROTATION.T, 128 * np.eye(128))


def test_a_signature_is_the_signs_of_the_residual_from_the_nearest_word():
    keypoints, words = bowlab.detect_keypoints(scene(0), 60), bowlab.default_vocabulary().words
    signatures = bowlab.default_vocabulary().sign(keypoints)
    both = [keypoints.descriptors, mirror_descriptors(keypoints.descriptors)]
    mirrored, nearest = np.divmod(
        np.hstack([cdist(one, words) for one in both]).argmin(axis=1), 1024
    )
    assert np.array_equal(signatures["word"], nearest)
    assert np.array_equal(signatures["mirrored"], mirrored)
    residuals = np.where(mirrored[:, None], both[1], both[0]) - words[nearest]
    bits = np.unpackbits(signatures["bits"].copy().view(np.uint8), axis=1)
    assert np.array_equal(bits, residuals @ ROTATION > 0)


def random_signatures(random, n):
    signatures = np.zeros(n, SIGNATURE)
    signatures["word"], signatures["mirrored"] = random.integers(2, size=(2, n))
    signatures["bits"] = np.packbits(random.random((n, 128)) < 0.2, axis=1).view("<u8")
    return signatures


@given(st.lists(st.integers(0, 90), min_size=1, max_size=8), st.integers(0, 20), st.integers(0, 9))
def test_the_inverted_file_finds_what_exhaustive_search_does(counts, n_query, seed):
    random = np.random.default_rng(seed)
    held = [random_signatures(random, n) for n in counts]
    query, ignored = random_signatures(random, n_query), random.random(len(counts)) < 0.3
    found = bowlab.InvertedFile(held, 3).neighbours(query, ignored)
    kept = [own[:0] if is_ignored else own for own, is_ignored in zip(held, ignored, strict=True)]
    for column, expected in zip(found, plain_neighbours(query, kept), strict=True):
        assert np.array_equal(column, expected)


def test_a_keypoint_that_many_images_share_counts_for_less():
    keypoints = np.zeros(2, SIGNATURE)
    keypoints["word"] = 0, 1
    inverted_file = bowlab.InvertedFile([keypoints[:1]] + [keypoints[1:]] * 9, 2)
    assert inverted_file.votes(keypoints) == pytest.approx([1] + [1 / 3] * 9)
    assert inverted_file.images_with(1).tolist() == list(range(1, 10))


def test_signatures_of_a_larger_vocabulary_are_refused():
    with pytest.raises(bowlab.InputError, match="vocabulary"):
        bowlab.InvertedFile([signed(scene(0))], 8)
    with pytest.raises(bowlab.InputError, match="vocabulary"):
        bowlab.InvertedFile([], 8).votes(signed(scene(0)))


@given(st.floats(0, 360), st.floats(0.7, 1.4), st.floats(0.85, 1), st.sampled_from([1, -1]))
def test_a_known_map_is_recovered(degrees, zoom, squeeze, mirror):
    linear = cv2.getRotationMatrix2D((0, 0), degrees, zoom)[:, :2] @ np.diag([mirror * squeeze, 1])
    affine = np.column_stack([linear, 80 - linear @ [80, 80]])
    original = scene(1)
    warped = cv2.warpAffine(original, affine, (160, 160))
    matches = bowlab.match_keypoints(signed(original, as_query=True), signed(warped))
    found = bowlab.verify_matches(matches)
    corners = np.array([[40, 40, 1], [120, 40, 1], [80, 120, 1]]).T
    assert found.n_inliers >= 20 and abs((found.affine - affine) @ corners).max() < 1
    assert bowlab.compare_pixels(original, warped, found.affine).disagreement < 0.02


def test_matches_in_the_wrong_places_are_no_alignment():
    signatures = signed(scene(2))
    scattered = signatures.copy()
    scattered["frame"] = np.random.default_rng(0).permutation(signatures["frame"])
    matches = bowlab.match_keypoints(signatures, scattered)
    assert len(matches.first) >= len(signatures)
    assert bowlab.verify_matches(matches, min_inliers=6) is None


def test_pixels_tell_a_crop_from_a_shared_logo():
    crop = bowlab.compare_pixels(
        scene(3), scene(3)[:80, 40:] // 2, np.array([[1.0, 0, -40], [0, 1, 0]])
    )
    assert crop == pytest.approx((1, 0.375, 0))
    logos = bowlab.compare_pixels(with_logo(scene(3)), with_logo(scene(4)), np.eye(2, 3))
    assert logos.disagreement > 0.5
