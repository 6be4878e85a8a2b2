"""Pictures for the tests of matching, each made from a seed."""

import cv2
import numpy as np


def scene(seed, side=160):
    """Overlapping ellipses of all sizes, which have the statistics of a photograph."""
    random, picture = np.random.default_rng(seed), np.full((2 * side, 2 * side), 128, np.uint8)
    for radius in np.geomspace(0.8 * side, 0.05 * side, 220):
        centre = random.integers(2 * side, size=2).tolist()
        axes = (radius * random.uniform(0.25, 1, 2)).astype(int).tolist()
        angle, grey = random.integers(256, size=2).tolist()
        cv2.ellipse(picture, centre, axes, angle, 0, 360, grey, cv2.FILLED)
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)


def as_jpeg(picture, quality=70):
    return cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def augmented(picture, seed):
    """Turned by up to 20 degrees, zoomed, shifted and recompressed."""
    random, (height, width) = np.random.default_rng(seed), picture.shape
    degrees, zoom = random.uniform(-20, 20), random.uniform(0.85, 1.25)
    affine = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    affine[:, 2] += random.uniform(-0.1, 0.1, 2) * width
    return as_jpeg(cv2.warpAffine(picture, affine, (width, height)))


def with_logo(picture):
    picture = picture.copy()
    picture[6:52, 6:90] = 255
    cv2.putText(picture, "ACME", (10, 28), cv2.FONT_HERSHEY_DUPLEX, 0.8, 0, 2)
    cv2.putText(picture, "Lab 42 & Co", (10, 45), cv2.FONT_HERSHEY_SIMPLEX, 0.38, 0, 1)
    return as_jpeg(picture)


def form(kind, seed):
    """A page of boxes, whose headings depend on `kind` and whose entries on `seed`."""
    printed, written = np.random.default_rng(10**6 + kind), np.random.default_rng(seed)
    page, font = np.full((420, 300), 255, np.uint8), cv2.FONT_HERSHEY_SIMPLEX

    def word(random, length):
        return "".join(random.choice(list("abcdefghijklmnopqrstuvwxyz0123456789"), length))

    cv2.putText(page, word(printed, 10).upper(), (20, 40), font, 1, 0, 2)
    for top in range(60, 400, 44):
        left = int(printed.integers(90, 130))
        cv2.putText(page, word(printed, 7), (10, top + 22), font, 0.5, 0, 1)
        cv2.rectangle(page, (left, top), (290, top + 32), 0, 2)
        cv2.putText(page, word(written, 9), (left + 8, top + 23), font, 0.6, 0, 1)
    return page


def on_background(seed, is_fixed):
    """An object that covers a quarter of a background which is always the same."""
    picture = scene(10**6)
    y, x = (40, 40) if is_fixed else np.random.default_rng(seed).integers(81, size=2)
    picture[y : y + 80, x : x + 80] = scene(seed, 80)
    return as_jpeg(picture)
