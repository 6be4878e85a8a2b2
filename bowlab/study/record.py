"""One run of one notebook: its parameters, datasets, notes, figures and tables."""

import base64
import json
import os
import platform
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import cv2
import matplotlib as mpl
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure
from tqdm import tqdm

import bowlab
from bowlab.core.errors import InputError, InputWarning, warn
from bowlab.core.files import scratch_beside
from bowlab.core.parallel import local_jobs, seconds_spent
from bowlab.core.seeds import derive_seed
from bowlab.reading.catalogue import MissingDataset
from bowlab.reading.dataset import Dataset
from bowlab.reading.layouts import LAYOUTS
from bowlab.reading.loading import load_dataset
from bowlab.study.folders import FORMAT_VERSION, publish
from bowlab.study.parameters import assignments, check_names, check_values
from bowlab.study.soundness import warn_of_concerns
from bowlab.study.style import STYLE, Look, figure_files
from bowlab.study.typesetting import (
    readable_verdicts,
    table_files,
    to_csv,
    to_html,
    verdicts_caption,
)

T = TypeVar("T")
STAGING = "BOWLAB_STAGING"  # set by `bowlab run`, which adds the notebook and then publishes
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pillow", "pandas", "matplotlib")
_show_other_warning = warnings.showwarning


class Study:
    """Check a notebook's parameters, show what it finds, and save all of it at the end.

    Parameters
    ----------
    name : the results go to ``out/name``.
    **parameters : every value of the parameters cell, for the check and for ``run.json``.
    """

    def __init__(self, name: str, **parameters: Any) -> None:
        shell = get_ipython()
        for cell in shell.user_ns.get("In", []) if shell else []:
            if cell.startswith("# Parameters\n"):  # papermill's cell; a typo there only warns
                check_names(assignments(cell), parameters, name)
        check_values(parameters)
        self._name, self._parameters = name, parameters
        self._out = Path(parameters.pop("out", "results")).expanduser()
        self._files: dict[str, bytes] = {}
        self._record: dict[str, Any] = {"datasets": {}, "captions": {}, "notes": [], "facts": []}
        self._start = time.perf_counter()
        seconds_spent.clear()
        if shell:
            mpl.rcParams.update(STYLE)
            warnings.showwarning = self._show_warning
            warnings.simplefilter("always", InputWarning)

    def _show_warning(self, message: Any, category: type[Warning], *rest: Any, **more: Any) -> None:
        """Notes are shown plainly, and each of their lines once, however many runs repeat it."""
        if not issubclass(category, InputWarning):
            return _show_other_warning(message, category, *rest, **more)
        heading, *items = str(message).split("\n")
        said = [note.split("\n") for note in self._record["notes"] if note.startswith(heading)]
        fresh = [item for item in items if not any(item in note for note in said)]
        if fresh or not said:
            self._record["notes"].append("\n".join([heading, *fresh]))
            print(f"Note: {self._record['notes'][-1]}", file=sys.stderr)

    def load_datasets(self, allow_unlabelled: bool = False) -> list[Dataset]:
        """The `datasets` parameter, loaded. A named dataset that is absent is noted and skipped."""
        loaded: dict[str, Dataset] = {}
        absent = []
        for source in dict.fromkeys(self._parameters["datasets"]):
            try:
                dataset = load_dataset(
                    source,
                    max_images=self._parameters.get("max_images"),
                    random_state=derive_seed(self._parameters.get("seed", 0), "max_images"),
                    skip_unreadable=self._parameters.get("skip_unreadable", False),
                    allow_unlabelled=allow_unlabelled,
                )
            except MissingDataset as error:
                absent.append(str(error))
                continue
            if dataset.name in loaded:  # two folders of one name
                dataset = replace(dataset, name=f"{dataset.name} ({len(loaded) + 1})")
            loaded[dataset.name] = dataset
            warn_of_concerns(dataset)
            self._record["datasets"][dataset.name] = {
                "images": len(dataset),
                "classes": len(dataset.classes),
                "fingerprint": dataset.fingerprint(),
                "skipped": list(dataset.skipped),
            }
        if not loaded:
            raise MissingDataset("\n".join(absent))
        for message in absent:
            warn(f"Skipped: {message}")
        if allow_unlabelled and not any(dataset.y.ndim == 1 for dataset in loaded.values()):
            raise InputError(
                "None of these datasets has one class per image, so there is nothing to classify. "
                + LAYOUTS
            )
        return list(loaded.values())

    def progress(self, items: Sequence[T], label: str) -> Iterator[T]:
        """Iterate, and after slow steps say how long the rest will take."""
        start = shown = time.perf_counter()
        for done, item in enumerate(items, 1):
            yield item
            if (now := time.perf_counter()) - shown > 5:
                shown, left = now, (now - start) / done * (len(items) - done)
                left_text = (
                    f", about {tqdm.format_interval(left)} left" if done < len(items) else ""
                )
                print(f"{label}: {done} of {len(items)} done{left_text}", file=sys.stderr)

    def note(self, **facts: Any) -> None:
        """Add a row to the facts in ``run.json``, such as the points that were really used."""
        if facts not in self._record["facts"]:
            self._record["facts"].append(facts)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show a figure with its caption, and keep it as PDF, SVG and PNG."""
        self._files |= figure_files(name, figure, Look())
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)  # or Jupyter would show it a second time
        size = {"image/png": {"width": round(110 * figure.get_figwidth())}}
        picture = base64.b64encode(self._files[f"figures/{name}.png"]).decode()
        display({"image/png": picture, "text/plain": f"[{name}]"}, raw=True, metadata=size)
        self._caption(f"figures/{name}", caption)

    def table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        """Show a table with its caption, and keep it as Markdown and LaTeX."""
        self._files |= table_files(name, table, caption)
        display({"text/html": to_html(table), "text/plain": table.to_string(index=False)}, raw=True)
        self._caption(f"tables/{name}", caption)

    def verdicts(self, verdicts: pd.DataFrame) -> None:
        """Show a table from `claims`, and keep it, with ``verdicts.csv``."""
        self.keep("verdicts", verdicts)
        if verdicts.empty:
            print("These datasets and parameters give no comparison that the paper makes.")
        else:
            self.table("verdicts", readable_verdicts(verdicts), verdicts_caption(verdicts))

    def keep(self, name: str, table: pd.DataFrame) -> None:
        """Save a further table as ``name.csv``. A report draws the figure `name` from it."""
        self._files[f"{name}.csv"] = to_csv(table)

    def _caption(self, key: str, caption: str) -> None:
        self._record["captions"][key] = caption
        html = f'<p class="tex2jax_ignore mathjax_ignore"><i>{escape(caption)}</i></p>'
        display({"text/html": html, "text/plain": caption}, raw=True)

    def finish(self, results: pd.DataFrame, files: Mapping[str, bytes] | None = None) -> None:
        """Write the result folder, with any further `files`, whole or not at all.

        An earlier, different one moves aside.
        """
        seconds = {**seconds_spent, "total": time.perf_counter() - self._start}
        record = {
            "format_version": FORMAT_VERSION,
            "notebook": self._name,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "parameters": self._parameters,
            "versions": {"bowlab": bowlab.__version__, "python": platform.python_version()}
            | {library: version(library) for library in _LIBRARIES}
            | {"opencv": cv2.__version__},
            "machine": {
                "system": platform.system(),
                "cpu": platform.machine(),
                "jobs": local_jobs(),
            },
            "seconds": {stage: round(spent, 1) for stage, spent in seconds.items()},
            **self._record,
        }
        text = json.dumps(record, indent=1, ensure_ascii=False, default=_plain)
        files = {**self._files, **(files or {})}
        files |= {"results.csv": to_csv(results), "run.json": f"{text}\n".encode()}
        if staging := os.environ.get(STAGING):
            _write(files, Path(staging))
            return
        target = self._out / self._name
        with scratch_beside(target) as scratch:
            _write(files, scratch)
            publish(scratch, target)
        print(f"Saved in {target}")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
