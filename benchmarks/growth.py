"""How time and memory grow with the job. Each size is a process of its own, on Linux or macOS."""

import contextlib
import io
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import bowlab
from benchmarks.timing import empty_cache, peak_memory, row, scenes
from bowlab.commands import cli
from bowlab.core.cache import entry_files
from bowlab.models.diversity import PAPER_SIFT

Case = Callable[[], str | None]
TILE = 40  # pixels; 15-Scenes holds over 100,000 such tiles


def _timed(case: Case) -> tuple[str, str, str]:
    with empty_cache(), threadpool_limits(1):
        noise = np.random.default_rng(0).random((9, 30, 30))
        bowlab.CodebookEnsemble(2, n_members=1).fit(noise, np.arange(9) % 2)  # loads the kernels
        start = time.process_time()
        note = case()
        seconds = time.process_time() - start
    return f"{seconds:,.1f}", f"{peak_memory() / 1e6:,.0f}", note or ""


def _measure(work: str, cases: dict[str, Case]) -> None:
    found = []
    for size, case in cases.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found.append((size, *process.submit(_timed, case).result()))
    row(work, *(" / ".join(filter(None, column)) for column in zip(*found, strict=True)))


def _command(*arguments: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if cli.main([str(argument) for argument in arguments]):
            raise SystemExit(f"`bowlab {arguments[0]}` failed.")
    return printed.getvalue()


def _write_tiles(folder: Path, n: int, n_classes: int | None = None) -> Path:
    """Disjoint tiles of 15-Scenes, in a random order, under their scene's class or any other."""
    dataset, random = bowlab.load_dataset("scenes15"), np.random.default_rng(0)
    tiles = []
    for path, label in zip(dataset.paths, dataset.y, strict=True):
        image = bowlab.read_image(path)
        for y, x in np.ndindex(*np.floor_divide(image.shape, TILE)):
            tiles.append((label, image[y * TILE :, x * TILE :][:TILE, :TILE]))
    tiles = [(label, tile) for label, tile in tiles if np.ptp(tile) > 16]
    for name, index in enumerate(random.choice(len(tiles), n, replace=False)):
        label, tile = tiles[index]
        path = folder / f"class{name % n_classes if n_classes else label}" / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(tile).save(path, compress_level=1)
    return folder


def _encode(paths: list[Path], book: bowlab.Codebook) -> str:
    return f"bags of {bowlab.encode_images(paths, [book])[0].nbytes / 1e6:.1f} MB"


def _whole_path(path: Path, settings: bowlab.DenseSIFT) -> None:
    bowlab.BagOfWords(descriptor=settings, max_side=None, random_state=0).fit_transform([path])


def encoding() -> None:
    (book,) = bowlab.learn_codebooks([bowlab.CodebookPlan(scenes(60).paths)])
    cases = {f"{n:,}": partial(_encode, scenes(n).paths, book) for n in (200, 2000)}
    _measure("files to bags", cases)
    with tempfile.TemporaryDirectory() as folder:
        mosaic = Image.new("RGB", (4000, 3000))
        for (x, y), path in zip(np.ndindex(20, 15), scenes(300).paths, strict=True):
            mosaic.paste(Image.open(path), (200 * x, 200 * y))
        mosaic.save(large := Path(folder, "large.jpg"))
        sifts = {"1 scale": bowlab.DenseSIFT(), "4 scales": PAPER_SIFT}
        cases = {name: partial(_whole_path, large, sift) for name, sift in sifts.items()}
        _measure("a 12-megapixel mosaic to its bag, unshrunk", cases)


def _fill_cache(paths: list[Path], limit: str) -> str:
    os.environ["BOWLAB_CACHE_GB"] = limit
    for seed in range(8):
        bowlab.BagOfWords(random_state=seed).fit_transform(paths)
    return f"it holds {sum(path.stat().st_size for path in entry_files()) / 1e6:.1f} MB"


def cache() -> None:
    paths, limits = scenes(200).paths, {"10 GB": "10", "4 MB": "0.004"}
    cases = {name: partial(_fill_cache, paths, limit) for name, limit in limits.items()}
    _measure("8 codebooks and their bags, by the cache's limit", cases)


def _linear(n: int) -> None:
    random = np.random.default_rng(0)
    y = random.integers(10, size=n)[:, None] == np.arange(10)
    bags = y @ random.normal(size=(10, 32)) + random.normal(0, 2, (n, 32))
    bowlab.train_members([bags], y, "linear")


def linear() -> None:
    cases = {f"{n:,}": partial(_linear, n) for n in (2000, 20_000)}
    _measure("linear SVMs, synthetic bags of 32, 10 classes", cases)


def _copies(n: int) -> str:
    folder = Path(os.environ["BOWLAB_DATA"], "mirflickr25k-128", "mirflickr")
    dataset = bowlab.load_dataset(folder, allow_unlabelled=True, max_images=n)
    start = time.process_time()
    bowlab.group_copies(dataset)
    return f"{1e3 * (time.process_time() - start) / len(dataset):.1f} ms an image"


def copies() -> None:
    cases = {f"{n:,}": partial(_copies, n) for n in (2500, 25_000)}
    _measure("`load_dataset` and `group_copies` (the note), `mirflickr25k-128`", cases)


def _evaluate(model: Path, folder: Path) -> None:
    _command("evaluate", model, folder, "--out", folder.with_name("results"))


def evaluate() -> None:
    with tempfile.TemporaryDirectory() as name:
        cases = {}
        for n in (10, 1000):
            folder, model = Path(name, str(n), "images"), Path(name, str(n), "model")
            train = bowlab.load_dataset(_write_tiles(folder, 4000, n))
            train = train.subset(np.array([int(Path(path).stem) < 2000 for path in train.paths]))
            fitted = bowlab.CodebookEnsemble(16, n_members=1, n_points=5000, random_state=0)
            bowlab.save(fitted.fit(train.paths, train.labels, group_copies=False), model)
            cases[f"{n:,}"] = partial(_evaluate, model, folder)
        _measure("`bowlab evaluate`, 2,000 new tiles, by classes", cases)


def _train(folder: Path) -> str:
    printed = _command("train", folder, "--out", folder.with_suffix(".bowlab"))
    return "accuracy " + printed.partition("  accuracy ")[2].split()[0]


def train() -> None:
    with tempfile.TemporaryDirectory() as name:
        folders = {f"{n:,}": _write_tiles(Path(name, str(n)), n) for n in (10_000, 100_000)}
        cases = {size: partial(_train, folder) for size, folder in folders.items()}
        _measure("`bowlab train`, tiles of 15 classes", cases)
