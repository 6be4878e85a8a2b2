"""Demo data that needs no network: tiles of the CC0 and public-domain photographs in scikit-image.

Tiles of one photograph resemble each other, so they show the machinery and are no evidence.
"""

from pathlib import Path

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


def demo_folder(name: str) -> Path:
    """Return the folder of the demo dataset `name`, and make it in the cache on first use."""
    folder = cache_folder() / "demo-v1" / name
    if not folder.is_dir():
        with atomically(folder) as scratch:
            if name == "demo-pairs":
                _write_pairs(scratch)
            else:
                _write_classes(scratch, OBJECTS if name == "demo-objects" else TEXTURES)
    return folder


def _write_classes(folder: Path, photographs: tuple[str, ...]) -> None:
    """Write a class folder of tiles for each photograph."""
    for photograph in photographs:
        for index, tile in enumerate(_tiles(photograph)[:TILES_PER_CLASS]):
            _save(tile, folder / photograph / f"{index:02}.png")


def _tiles(photograph: str) -> list[Pixels]:
    """Cut a photograph into disjoint tiles, drop the flat ones, and shuffle with a fixed seed."""
    loader = "hubble_deep_field" if photograph == "hubble" else photograph
    grey = as_pixels(getattr(skimage.data, loader)())
    if photograph == "retina":
        grey = grey[350:-350, 350:-350]  # inside the disc
    corners = np.ndindex(grey.shape[0] // TILE, grey.shape[1] // TILE)
    tiles = [grey[i * TILE : (i + 1) * TILE, j * TILE : (j + 1) * TILE] for i, j in corners]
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


def _save(pixels: Pixels, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
