"""Samples of descriptors from images."""

import cv2
import numpy as np
import skimage.data
from helpers import noise
from scipy.stats import chisquare

import bowlab
from bowlab import DenseSIFT


def rows(array):
    return [row.tobytes() for row in array.astype(np.uint8)]


def test_sampling_is_uniform_over_descriptors_not_images():
    images = [noise(0, (25, 25)), noise(1, (10, 10)), noise(2, (49, 61))]
    everything = rows(np.vstack([DenseSIFT().describe(image)[1] for image in images]))
    samples = [rows(bowlab.sample_descriptors(images, 10, random_state=s)) for s in range(150)]
    assert all(len(set(sample)) == 10 for sample in samples)
    counts = [sum(row in sample for sample in samples) for row in everything]
    assert sum(counts) == 1500
    assert chisquare(counts).pvalue > 0.01
    assert sorted(rows(bowlab.sample_descriptors(images, 10**9))) == sorted(everything)


COINS = skimage.data.coins()


DOG = DenseSIFT(keypoints="dog")


def test_dog_keypoints_are_opencvs_and_are_sampled_whole():
    theirs = cv2.SIFT_create().detectAndCompute(COINS, None)[1]
    assert np.array_equal(DOG.describe(COINS)[1], theirs)
    sample = bowlab.sample_descriptors([np.zeros((40, 40)), COINS], 10**6, DOG)
    assert sorted(sample.tolist()) == sorted(theirs.tolist())
