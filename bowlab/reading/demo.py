"""Demo data that needs no network: tiles of the CC0 and public-domain photographs in scikit-image.

Tiles of one photograph resemble each other, so they show the machinery and are no evidence.
"""

from pathlib import Path

import cv2
import numpy as np
import skimage.data
from PIL import Image

from bowlab.core.environment import cache_folder
from bowlab.core.files import atomically
from bowlab.reading.pixels import Pixels, as_pixels

OBJECTS = ("astronaut", "camera", "chelsea", "coffee", "coins", "rocket")
TEXTURES = ("brick", "grass", "gravel", "cell", "immunohistochemistry", "hubble", "retina")
TILE = 48
TILES_PER_CLASS = 40
REGION, VIEW = 150, 96  # pixels across a part of a photograph, and across each view of it
REGIONS_PER_PHOTOGRAPH, VIEWS_PER_REGION = 4, 4


def demo_folder(name: str) -> Path:
    """Return the folder of the demo dataset `name`, and make it in the cache on first use."""
    folder = cache_folder() / "demo-v1" / name
    if not folder.is_dir():
        with atomically(folder) as scratch:
            if name == "demo-pairs":
                _write_pairs(scratch)
            elif name == "demo-views":
                _write_views(scratch)
            else:
                _write_classes(scratch, OBJECTS if name == "demo-objects" else TEXTURES)
    return folder


def _write_classes(folder: Path, photographs: tuple[str, ...]) -> None:
    """Write a class folder of tiles for each photograph."""
    for photograph in photographs:
        for index, tile in enumerate(_tiles(photograph)[:TILES_PER_CLASS]):
            _save(tile, folder / photograph / f"{index:02}.png")


def _tiles(photograph: str, side: int = TILE) -> list[Pixels]:
    """Cut a photograph into disjoint tiles, drop the flat ones, and shuffle with a fixed seed."""
    loader = "hubble_deep_field" if photograph == "hubble" else photograph
    grey = as_pixels(getattr(skimage.data, loader)())
    if photograph == "retina":
        grey = grey[350:-350, 350:-350]  # inside the disc
    corners = np.ndindex(grey.shape[0] // side, grey.shape[1] // side)
    tiles = [grey[i * side : (i + 1) * side, j * side : (j + 1) * side] for i, j in corners]
    tiles = [tile for tile in tiles if tile.std() > 2]
    return [tiles[index] for index in np.random.default_rng(0).permutation(len(tiles))]


def _write_pairs(folder: Path) -> None:
    """Write images of two tiles each, labelled with the tiles' photographs. No tile recurs."""
    tiles = [(name, tile) for name in OBJECTS + TEXTURES for tile in _tiles(name)[:70]]
    order = np.random.default_rng(0).permutation(len(tiles))
    rows = ["file,labels"]
    for index, (left, right) in enumerate(zip(order[::2], order[1::2], strict=False)):
        (left_name, left_tile), (right_name, right_tile) = tiles[left], tiles[right]
        _save(np.hstack([left_tile, right_tile]), folder / f"{index:03}.png")
        labels = ";".join(sorted({left_name, right_name}))
        rows.append(f"{index:03}.png,{labels}")
    (folder / "labels.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


def _write_views(folder: Path) -> None:
    """Write a folder for each of some disjoint regions of the photographs, with views of it."""
    random = np.random.default_rng(0)
    for photograph in OBJECTS:
        most_varied_first = sorted(_tiles(photograph, REGION), key=_variety, reverse=True)
        for number, region in enumerate(most_varied_first[:REGIONS_PER_PHOTOGRAPH]):
            for view in range(VIEWS_PER_REGION):
                _save(_view(region, random), folder / f"{photograph}-{number}" / f"{view}.png")


def _variety(region: Pixels) -> float:
    """How much the grey levels vary in the middle of a region, which every view shows."""
    margin = (REGION - VIEW // 2) // 2
    return float(region[margin:-margin, margin:-margin].std())


def _view(region: Pixels, random: np.random.Generator) -> Pixels:
    """The middle of a region as another camera might see it: turned, zoomed, slanted and noisy."""
    centre = (REGION - 1) / 2
    turned = cv2.getRotationMatrix2D((0, 0), random.uniform(-45, 45), random.uniform(0.95, 1.4))
    linear = turned[:, :2] @ np.diag([1, random.uniform(1, 1.3)])
    shift = (VIEW - 1) / 2 - linear @ (centre + random.uniform(-12, 12, 2))
    affine = np.column_stack([linear, shift])
    seen = cv2.warpAffine(region, affine, (VIEW, VIEW), borderMode=cv2.BORDER_REPLICATE)
    return np.clip(seen + random.normal(0, 2, seen.shape), 0, 255).round().astype(np.uint8)


def _save(pixels: Pixels, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
