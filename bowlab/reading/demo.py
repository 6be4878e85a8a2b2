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
    folder = cache_folder() / "demo-v1" / name
    if not folder.is_dir():
        with atomically(folder) as scratch:
            if name == "demo-pairs":
                _write_pairs(scratch)
            else:
                for photograph in OBJECTS if name == "demo-objects" else TEXTURES:
                    for index, tile in enumerate(_tiles(photograph)[:TILES_PER_CLASS]):
                        _save(tile, scratch / photograph / f"{index:02}.png")
    return folder


def _tiles(photograph: str) -> list[Pixels]:
    """Disjoint tiles that are not flat, in a fixed random order."""
    loader = "hubble_deep_field" if photograph == "hubble" else photograph
    grey = as_pixels(getattr(skimage.data, loader)())
    if photograph == "retina":
        grey = grey[350:-350, 350:-350]  # inside the disc
    corners = np.ndindex(grey.shape[0] // TILE, grey.shape[1] // TILE)
    tiles = [grey[i * TILE : (i + 1) * TILE, j * TILE : (j + 1) * TILE] for i, j in corners]
    tiles = [tile for tile in tiles if tile.std() > 2]
    return [tiles[index] for index in np.random.default_rng(0).permutation(len(tiles))]


def _write_pairs(folder: Path) -> None:
    """Two tiles side by side, labelled with their photographs. No tile is used twice."""
    tiles = [(name, tile) for name in OBJECTS + TEXTURES for tile in _tiles(name)[:70]]
    order = np.random.default_rng(0).permutation(len(tiles))
    rows = ["file,labels"]
    for index, (i, j) in enumerate(zip(order[::2], order[1::2], strict=False)):
        _save(np.hstack([tiles[i][1], tiles[j][1]]), folder / f"{index:03}.png")
        rows.append(f"{index:03}.png,{';'.join(sorted({tiles[i][0], tiles[j][0]}))}")
    (folder / "labels.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


def _save(pixels: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
