import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bowlab.algorithms.turning import turned, turned_copies


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 360))
def test_every_turned_pixel_comes_from_its_place_in_the_picture(height, width, degrees):
    """Each pixel holds its own coordinates, which no fill or repeated edge could imitate."""
    y, x = np.indices((height, width), np.float32)
    found = turned(np.dstack([x - (width - 1) / 2, y - (height - 1) / 2, 0 * x]), degrees)
    down, across = np.indices(found.shape[:2]) - (len(found) - 1) / 2
    expected = (across + 1j * down) * np.exp(1j * np.radians(degrees))
    assert abs(found[..., 0] + 1j * found[..., 1] - expected).max() < 0.05
    assert len(found) > min(height, width) / np.sqrt(2) - 1


def test_each_image_comes_at_eight_angles():
    ramp = np.tile(np.arange(0, 200, 5, np.uint8), (40, 1))
    pictures = [ramp, np.zeros_like(ramp)]
    copies = pictures + turned_copies(pictures)
    slopes = [np.mean(np.gradient(one.astype(float)), axis=(1, 2)) for one in copies[::2]]
    angles = [round(np.degrees(np.arctan2(-down, across))) % 360 for down, across in slopes]
    assert angles == list(range(0, 360, 45)) and not any(one.any() for one in copies[1::2])
