"""Peak memory, each case in a process of its own. It needs Linux or macOS."""

import multiprocessing
import resource
import sys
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
from benchmarks.timing import empty_cache, row, scenes
from bowlab.models.diversity import PAPER_SIFT


def _timed(case: Callable[[], str | None]) -> tuple[str, str, str]:
    bowlab.BagOfWords(2).fit_transform(np.random.default_rng(0).random((1, 30, 30)))  # compile
    with empty_cache(), threadpool_limits(1):
        start = time.process_time()
        note = case()
        seconds = time.process_time() - start
    if sys.platform == "linux":  # where ru_maxrss would start at the parent's
        status = Path("/proc/self/status").read_text()
        peak = 1024 * int(status.split("VmHWM:")[1].split()[0])
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{seconds:,.1f} s", f"{peak / 1e6:,.0f} MB", note or ""


def _measure(work: str, case: Callable[[], str | None]) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        row(work, *process.submit(_timed, case).result())


def _encode(paths: list[Path], book: bowlab.Codebook) -> str:
    return f"the bags take {bowlab.encode_images(paths, [book])[0].nbytes / 1e6:.1f} MB"


def _whole_path(path: Path, settings: bowlab.DenseSIFT) -> None:
    options = {"step": settings.step, "scales": settings.scales, "max_side": None}
    bowlab.BagOfWords(**options, random_state=0).fit_transform([path])


def encoding() -> None:
    (book,) = bowlab.learn_codebooks([bowlab.CodebookPlan(scenes(60).paths)])
    for n in (400, 4000):
        _measure(f"encoding {n:,} images", partial(_encode, scenes(n).paths, book))
    with tempfile.TemporaryDirectory() as folder:
        mosaic = Image.new("RGB", (4000, 3000))
        for (x, y), path in zip(np.ndindex(20, 15), scenes(300).paths, strict=True):
            mosaic.paste(Image.open(path), (200 * x, 200 * y))
        mosaic.save(large := Path(folder, "large.jpg"))
        for name, settings in [("dictionary", bowlab.DenseSIFT()), ("ensemble", PAPER_SIFT)]:
            _measure(f"a 12-megapixel mosaic, {name} SIFT", partial(_whole_path, large, settings))


def _one_member() -> str:
    """Synthetic histograms, in which each of 94 concepts, a few of them common, tilts the words."""
    random = np.random.default_rng(0)
    y = random.random((25_000, 94)) < np.minimum(1.4 / np.arange(1, 95), 0.7)
    tilt = y @ random.normal(0, 0.1, (94, 512))
    tilt += random.normal(size=(25_000, 40)) @ random.normal(0, 0.15, (40, 512))
    tilt += random.normal(0, 0.7, tilt.shape)
    bags = np.exp(tilt, dtype=np.float32)
    bags /= bags.sum(axis=1, keepdims=True)
    del tilt
    members = bowlab.train_members([bags[:15_000]], y[:15_000])
    thresholds = bowlab.optimize_thresholds(members.held_out[0], y[:15_000])
    (scores,) = members.scores([bags[15_000:]])
    return f"micro F1 {bowlab.f_measure(y[15_000:], scores >= thresholds):.0%}"


def imageclef_size() -> None:
    _measure("one member, 15,000 + 10,000 synthetic bags, 94 concepts", _one_member)
