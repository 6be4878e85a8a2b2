"""The index: its speed among 25,000 images, the copies that it finds, and its recipe."""

import io
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray
from PIL import Image, ImageEnhance
from threadpoolctl import threadpool_limits

import bowlab
from benchmarks.timing import empty_cache, peak_memory, row

N_IMAGES, N_ADDED, N_QUERIES = 25_000, 10, 20
COLUMNS = "scales", "VLAD on", "15-Scenes", "Caltech-101", "steel", "mean", "originals of 150"
RECIPES: dict[str, dict[str, Any]] = {
    "32 words": {"n_words": 32},
    "64 words, PCA to 64": {"n_words": 64, "n_components": 64},
    "64 words, whitened to 64": {"n_words": 64, "n_components": 64, "whiten": True},
    "32 words, whitened to 64": {"n_words": 32, "n_components": 64, "whiten": True},
    "128 words, whitened to 32": {"n_words": 128, "n_components": 32, "whiten": True},
    "64 words, whitened to 32": {"n_words": 64, "n_components": 32, "whiten": True},
}


def spoilt(path: Path, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Cropped to 80% of each side, shrunk to 70%, darkened to 60%, and saved at JPEG quality 40."""
    picture = Image.open(path).convert("L")
    (width, height), (x, y) = picture.size, rng.uniform(0, 0.2, 2)
    picture = picture.crop((x * width, y * height, (x + 0.8) * width, (y + 0.8) * height))
    size = round(0.7 * picture.width), round(0.7 * picture.height)
    picture = ImageEnhance.Brightness(picture.resize(size, Image.Resampling.LANCZOS)).enhance(0.6)
    picture.save(file := io.BytesIO(), "JPEG", quality=40)
    return np.array(Image.open(file))


def speed() -> None:
    """Whole commands, on crops of 15-Scenes that are enlarged to have their 600 keypoints."""
    sources, rng = bowlab.load_dataset("scenes15").paths, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as home, empty_cache():
        folder, file = Path(home, "photos"), Path(home, "index")
        folder.mkdir()

        def add(numbers: range) -> float:
            for number in numbers:
                picture = Image.open(sources[number % len(sources)])
                x, y = rng.integers(0, np.subtract(picture.size, 200) + 1).tolist()
                crop = picture.crop((x, y, x + 200, y + 200))
                crop.resize((346, 346)).save(folder / f"{number}.jpg")
            before = _childrens_seconds()
            command = [sys.executable, "-m", "bowlab", "index", str(folder), "--out", str(file)]
            subprocess.run(command, check=True, capture_output=True)
            return _childrens_seconds() - before

        whole, more = add(range(N_IMAGES)), add(range(N_IMAGES, N_IMAGES + N_ADDED))
        row(f"index {N_IMAGES:,} images", f"{whole:.0f} s, {file.stat().st_size / 1e6:.0f} MB")
        row(f"add {N_ADDED}", f"{more:.1f} s, {more / whole:.1%}")
        queries = [spoilt(path, rng) for path in sorted(folder.iterdir())[:N_QUERIES]]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            fresh.submit(_queries, file, queries).result()


def _childrens_seconds() -> float:
    times = psutil.Process().cpu_times()
    return float(times.children_user + times.children_system)


def _queries(file: Path, queries: list[NDArray[np.uint8]]) -> None:
    with threadpool_limits(1):
        index, times = bowlab.Index.load(file), []
        for query in queries:
            start = time.process_time()
            index.search([query])
            times.append(time.process_time() - start)
    row("a query, from its pixels", f"{1000 * median(times):.0f} ms")
    row("the most memory while searching", f"{peak_memory() / 1e9:.2f} GB")


def copies() -> None:
    """On photographs that took no part in choosing the recipe."""
    paths, rng = bowlab.load_dataset("mirflickr3k").paths, np.random.default_rng(0)
    index = bowlab.Index(bowlab.Index.learn_codebook(paths))
    index.update(paths[0].parent)
    originals = rng.choice(index.files, 300, replace=False)
    hits = index.search([spoilt(index.path(name), rng) for name in originals], top=1)
    work = f"a spoilt copy's original is first among {len(index.files):,}"
    row(work, f"{(hits.file == originals).sum()} of {len(originals)}")


def recipes() -> None:
    """The validation behind the default recipe: mean average precision by class, and copies."""
    sizes = {"scenes15": 240, "caltech101": 900, "neu-steel": 120}
    sets = [bowlab.load_dataset(name, max_images=n, random_state=99) for name, n in sizes.items()]
    objects = sets[1].without(["BACKGROUND_Google"])
    largest = np.argsort(-objects.counts().to_numpy(), kind="stable")[:25]
    sets[1] = objects.subset(np.concatenate([np.flatnonzero(objects.y == k)[:8] for k in largest]))
    paths, rng = [path for one in sets for path in one.paths], np.random.default_rng(0)
    originals = rng.choice(len(paths), 150, replace=False)
    queries = [spoilt(paths[original], rng) for original in originals]
    for scales in [(1.2, 2.4), (1.2, 1.7, 2.4, 3.4)]:
        how: dict[str, Any] = {"descriptor": bowlab.DenseSIFT(6, scales, root=True)}
        how |= {"method": "kmeans", "n_points": 30_000, "max_side": 320}
        plans = [bowlab.CodebookPlan(paths[::3], **how, **one) for one in RECIPES.values()]
        every = bowlab.encode_images([*paths, *queries], bowlab.learn_codebooks(plans), "vlad")
        for name, bags in zip(RECIPES, every, strict=True):
            *parts, asked = np.split(bags, np.cumsum([len(one) for one in sets]))
            precisions = [
                bowlab.retrieval_precision(part - part.mean(axis=0), one.y)
                for part, one in zip(parts, sets, strict=True)
            ]
            mean = bags[: len(paths)].mean(axis=0)
            held = bags[: len(paths)] - mean
            first = ((asked - mean) @ held.T / np.linalg.norm(held, axis=1)).argmax(axis=1)
            shown = [f"{100 * value:.1f}" for value in [*precisions, np.mean(precisions)]]
            row(str(len(scales)), name, *shown, str((first == originals).sum()))
