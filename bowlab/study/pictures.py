"""Pictures of images, descriptors and words, for looking inside the pipeline."""

import os
import textwrap
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.vectors import Floats, Numbers
from bowlab.descriptors.glyphs import rays
from bowlab.reading.dataset import Dataset
from bowlab.reading.images import ImageLike, load_pixels
from bowlab.study.style import RED, STYLE, WIDTH

__all__ = [
    "class_bags",
    "contact_sheet",
    "draw_descriptor",
    "draw_image",
    "draw_word_map",
    "examples",
    "patch",
]


def draw_image(axes: Axes, image: ArrayLike) -> None:
    """Draw a grey image without ticks.

    Parameters
    ----------
    axes : matplotlib Axes
        Where to draw.
    image : array-like of shape (height, width)
        The pixels. Deeper data than 8 bits is stretched, since it might otherwise look black.
    """
    pixels = np.asarray(image)
    low, high = (0, 255) if pixels.dtype == np.uint8 else (None, None)
    axes.imshow(pixels, cmap="gray", vmin=low, vmax=high)
    axes.set_axis_off()


def patch(image: NDArray[np.generic], frame: ArrayLike) -> NDArray[np.generic]:
    """Cut out the pixels that lie under a SIFT descriptor's 4 x 4 cells.

    Parameters
    ----------
    image : ndarray of shape (height, width) or (height, width, 3)
        The image that was described. Its border pixels are repeated where a patch overhangs.
    frame : array-like of shape (3,)
        The descriptor's x, y and scale.

    Returns
    -------
    ndarray
        A square whose side is about 12 times the scale.
    """
    x, y, scale = np.asarray(frame, float)
    reach = np.arange(-round(6 * scale), round(6 * scale) + 1)
    return image.take(round(y) + reach, 0, mode="clip").take(round(x) + reach, 1, mode="clip")


def draw_descriptor(axes: Axes, frame: ArrayLike, descriptor: Numbers) -> None:
    """Draw a SIFT descriptor's cells, and a ray for each of its numbers, over an image.

    Parameters
    ----------
    axes : matplotlib Axes
        Axes on which the image is already drawn.
    frame : array-like of shape (3,)
        The descriptor's x, y and scale.
    descriptor : ndarray of shape (128,)
        The descriptor.
    """
    x, y, scale = np.asarray(frame, float)
    cells = np.array([[[edge, -2], [edge, 2]] for edge in range(-2, 3)])
    for lines, colour, width in [
        ([*cells, *cells[..., ::-1]], "gold", 0.6),
        (rays(descriptor), RED, 1.3),
    ]:
        placed = list(np.asarray(lines) * 3 * scale + [x, y])
        axes.add_collection(LineCollection(placed, colors=colour, linewidths=width), autolim=False)
    starts = rays(descriptor)[:, 0] * 3 * scale + [x, y]
    axes.plot(*starts.T, "o", color="gold", markersize=2.5, scalex=False, scaley=False)


def draw_word_map(
    axes: Axes, image: ArrayLike, frames: Floats, indices: ArrayLike, words: Floats
) -> None:
    """Paint an image by the word at each point. Similar words get similar colours.

    Parameters
    ----------
    axes : matplotlib Axes
        Where to draw.
    image : array-like of shape (height, width)
        The grey image, which shows through the paint.
    frames : ndarray of shape (n_points, 3)
        Each point's x, y and scale. Only the points of the first scale are painted.
    indices : array-like of shape (n_points,)
        Each point's word.
    words : ndarray of shape (n_words, n_numbers)
        The codebook's words, from which the colours are made.
    """
    from scipy.spatial import KDTree

    centred = words - words.mean(axis=0)
    colours = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -3:]  # three principal axes
    colours = (colours - colours.min(axis=0)) / np.maximum(np.ptp(colours, axis=0), 1e-9)
    draw_image(axes, image)
    if len(frames):
        first = frames[:, 2] == frames[0, 2]
        height, width = np.shape(image)
        stride = max(1, max(height, width) // 256)
        pixels = np.stack(np.meshgrid(range(0, width, stride), range(0, height, stride)), axis=-1)
        nearest = KDTree(frames[first, :2]).query(pixels)[1]
        painted = colours[np.asarray(indices)[first][nearest]]
        axes.imshow(painted, alpha=0.85, extent=(-0.5, width - 0.5, height - 0.5, -0.5))


@mpl.rc_context(STYLE)
def contact_sheet(
    images: Sequence[ImageLike], titles: Sequence[str] | None = None, columns: int = 8
) -> Figure:
    """Lay pictures out in a grid.

    Parameters
    ----------
    images : list of paths or arrays
        The pictures. They are shown in grey.
    titles : list of str, optional
        A title above each picture.
    columns : int, default=8
        The number of pictures in a row.

    Returns
    -------
    matplotlib Figure
    """
    side = WIDTH / columns
    room = int(16 * side)  # characters
    labels = [
        "\n".join(textwrap.fill(line, room) for line in text.splitlines())
        for text in ([""] * len(images) if titles is None else titles)
    ]
    headroom = 0.125 * max((len(label.splitlines()) for label in labels), default=0) + 0.04
    rows = max(1, -(-len(images) // columns))
    height = rows * (side + headroom)
    # Placed by hand: a layout engine and real axes would take a second for a few dozen.
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        pixels = load_pixels(
            image if isinstance(image, str | os.PathLike) else np.asarray(image), 256
        )
        x, top = (index % columns + 0.5) * side, index // columns * (side + headroom) + headroom
        tall, wide = 0.95 * side * np.divide(pixels.shape, max(pixels.shape))
        low, high = (0, 255) if pixels.dtype == np.uint8 else (None, None)
        extent = x - wide / 2, x + wide / 2, top + tall, top
        axes.imshow(pixels, "gray", vmin=low, vmax=high, extent=extent)
        axes.text(x, top - 0.02, label, size=7, ha="center", va="bottom")
    return figure


def examples(dataset: Dataset, n: int = 8) -> Figure:
    """Show a few images from all through a dataset, each under its labels.

    Parameters
    ----------
    dataset : Dataset
        The images.
    n : int, default=8
        How many to show.

    Returns
    -------
    matplotlib Figure
    """
    rows = np.unique(np.linspace(0, len(dataset) - 1, n).astype(int))
    labels = [np.compress(dataset.indicators[row], dataset.classes)[:3] for row in rows]
    return contact_sheet([dataset.paths[row] for row in rows], list(map("\n".join, labels)))


@mpl.rc_context(STYLE)
def class_bags(dataset: Dataset, bags: ArrayLike, classes: Sequence[str] | None = None) -> Figure:
    """For each of two classes, show one image and the bags of twelve, a bag to a row.

    The words are sorted by which of the two classes has more of them.

    Parameters
    ----------
    dataset : Dataset
        The images and their labels.
    bags : array-like of shape (n_images, n_words)
        Each image's bag.
    classes : pair of str, optional
        The two classes. By default they are the largest.

    Returns
    -------
    matplotlib Figure
    """
    names = list(classes or dataset.counts().nlargest(2).index)
    one, other = (dataset.indicators[:, dataset.classes.index(name)] for name in names)
    # Images that show both concepts are left out, unless a concept has no others.
    alone = [one & ~other, other & ~one]
    only = [rows if rows.any() else own for rows, own in zip(alone, (one, other), strict=True)]
    values = np.asarray(bags, float)
    order = np.argsort(values[only[1]].mean(axis=0) - values[only[0]].mean(axis=0))
    figure = Figure((WIDTH, 2.6), layout="constrained")
    panels = figure.subplots(2, 2, width_ratios=[1, 6])
    top = np.quantile(values[one | other], 0.99) or None
    for (picture, table), name, members in zip(panels, names, only, strict=True):
        rows = np.flatnonzero(members)[:12]
        draw_image(picture, load_pixels(dataset.paths[rows[0]], 256))
        shades = table.imshow(values[rows][:, order], "Blues", vmin=0, vmax=top, aspect="auto")
        table.set(xticks=[], yticks=[], ylabel="Images", title=name)
    table.set_xlabel("Words, from those that the upper class has more of to those of the lower")
    figure.colorbar(shades, ax=panels[:, 1], label="Value in the bag", aspect=12)
    return figure
