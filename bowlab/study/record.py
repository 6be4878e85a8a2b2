"""One run of one notebook: its parameters, datasets, notes, figures and tables."""

import json
import os
import platform
import re
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import cv2
import matplotlib as mpl
import pandas as pd
from IPython.core.getipython import get_ipython
from matplotlib.figure import Figure
from tqdm import tqdm

import bowlab
from bowlab.core.errors import InputError, InputWarning, warn
from bowlab.core.files import scratch_beside
from bowlab.core.parallel import local_jobs, seconds_spent
from bowlab.core.parts import label
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor
from bowlab.reading.dataset import Dataset
from bowlab.study import inputs
from bowlab.study.cells import Cells, Source, as_text, is_setting
from bowlab.study.folders import FORMAT_VERSION, publish
from bowlab.study.origins import origin_of
from bowlab.study.parameters import (
    OF_SIFT,
    STAGING,
    check_names,
    check_out,
    check_values,
    refuse_sift_settings,
    shipped_defaults,
)
from bowlab.study.showing import show, show_picture
from bowlab.study.style import STYLE, Look, figure_files
from bowlab.study.typesetting import (
    Columns,
    for_reading,
    readable_verdicts,
    table_files,
    to_csv,
    verdicts_caption,
)

T = TypeVar("T")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pillow", "pandas", "matplotlib")
_show_other_warning = warnings.showwarning
_loaded: dict[str, dict[str, Any]] = {}  # by loading settings, for a Study cell that is run again


class Study(Source):
    """Check a notebook's parameters, show what it finds, and save all of it at the end.

    In a notebook, it refuses to save what was computed under other parameters, or by a cell that
    broke off, and says where to run again from.

    Parameters
    ----------
    name : the results go to ``out/name``, which is the attribute `folder`.
    notebook_globals : pass ``globals()``. The plain values set so far are the parameters.
    **parameters : or name them yourself, as in a script.
    """

    def __init__(
        self, name: str, notebook_globals: Mapping[str, Any] | None = None, **parameters: Any
    ) -> None:
        _check_file_name(name)
        shell = get_ipython()
        self._cells = Cells.of(shell) if shell else None
        if notebook_globals is not None:
            parameters = _parameters_among(notebook_globals, self._cells) | parameters
        self._defaults, self._injected = shipped_defaults(name), _from_papermill(name, self._cells)
        self._is_strict = notebook_globals is not None
        if notebook_globals is None:
            check_names(self._injected, parameters, name)
        check_values(parameters, self._defaults | {"out": None})
        self._name, self.folder = name, Path(parameters.pop("out", "results")).expanduser() / name
        check_out(self.folder.parent)
        self._parameters: dict[str, Any] = {
            name: copy(value) if isinstance(value, list | dict) else value
            for name, value in parameters.items()
        }
        texts = {name: as_text(value) for name, value in parameters.items()}
        variables = shell.user_ns if shell else {}
        self._texts = {n: t for n, t in texts.items() if variables.get(n, ...) is parameters[n]}
        if self._cells:
            self._cells.parameters |= self._texts.keys()
            self._cells.settings |= self._texts
        self._loading = repr([texts.get(name) for name in inputs.LOADING])
        used = [*inputs.LOADING, "descriptor", *OF_SIFT]
        self._inputs = {name: text for name, text in self._texts.items() if name in used}
        self._files: dict[str, bytes] = {}
        self._data: dict[str, pd.DataFrame] = {}
        self._record: dict[str, Any] = {"captions": {}, "made_by": {}, "notes": [], "facts": []}
        self._datasets = _loaded.get(self._loading, {}) if shell else {}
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
        """The `datasets` parameter, loaded. A named dataset that is absent is noted and skipped.

        The parameters `max_images`, `seed`, `skip_unreadable` and `group_near_copies` apply.
        """
        self._require_current(reads=False)
        datasets = inputs.load_datasets(self._parameters, allow_unlabelled)
        self._datasets = _loaded[self._loading] = {
            dataset.name: {
                "images": len(dataset),
                "classes": len(dataset.classes),
                "fingerprint": dataset.fingerprint(),
                "skipped": list(dataset.skipped),
            }
            for dataset in datasets
        }
        return datasets

    def descriptor(self) -> Descriptor:
        """The `descriptor` parameter as an object. For None, SIFT with `step` and `scales`."""
        self._require_current(reads=False)
        sift = {name: self._parameters[name] for name in OF_SIFT if name in self._parameters}
        if (given := self._parameters.get("descriptor")) is None:
            return DenseSIFT(**sift)
        changed = [name for name, value in sift.items() if value != self._defaults.get(name, value)]
        refuse_sift_settings(dict.fromkeys(changed + self._injected))
        for name in sift:  # they are not what made the results
            del self._parameters[name]
        return inputs.named_descriptor(given)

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
        self._enter("figures", name, figure, caption)
        self._files |= figure_files(name, figure, Look())
        show_picture(self._files[f"figures/{name}.png"], caption, figure)

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        *,
        columns: Columns = None,
        digits: int | None = None,
    ) -> None:
        """Show a table with its caption, and keep it as Markdown and LaTeX; see `save_table`."""
        table = for_reading(table, columns, digits)
        self._enter("tables", name, table, caption)
        self._files |= table_files(name, table, caption)
        show(table, caption)

    def verdicts(self, verdicts: pd.DataFrame) -> None:
        """Show a table from `judge`, and keep it, with ``verdicts.csv``."""
        self.keep("verdicts", verdicts)
        if verdicts.empty:
            print("These datasets and parameters give no comparison that a claim is about.")
        else:
            self.table("verdicts", readable_verdicts(verdicts), verdicts_caption(verdicts))
            self._enter("tables", "verdicts", verdicts, verdicts_caption(verdicts))

    def keep(self, name: str, table: pd.DataFrame) -> None:
        """Save a further table as ``name.csv``."""
        _check_file_name(name)
        self._require_current()
        self._files[f"{name}.csv"] = to_csv(table)

    def _require_current(self, reads: bool = True) -> None:
        if self._cells:
            watched = {n: value for n, value in self._parameters.items() if n in self._texts}
            reused = self._cells.require_unchanged(watched, self._texts, self._is_strict)
            if reads:
                self._cells.require_fresh({n: self._texts[n] for n in watched.keys() - reused})

    def _enter(self, kind: str, name: str, made: Any, caption: str) -> None:
        """Its caption and, if one of our experiments made it, which function did, from what."""
        _check_file_name(name)
        self._require_current()
        key, origin = f"{kind}/{name}", origin_of(made)
        self._record["captions"][key] = caption
        self._record["made_by"].pop(key, None)
        self._data.pop(key, None)
        if origin:
            self._data[key] = origin.data
            home, function = str(origin.function.__module__), origin.function.__name__
            if home.startswith("bowlab.experiments."):
                self._record["made_by"][key] = f"{home.rpartition('.')[2]}.{function}"

    def _data_files(self, results: pd.DataFrame) -> dict[str, bytes]:
        """Record which table each figure or table was made from, and add those not yet kept."""
        files = {**self._files, "results.csv": to_csv(results)}
        self._record["made_from"] = {}
        for key, data in self._data.items():
            content = to_csv(data)
            kept = [name for name in files if files[name] == content] or [f"data/{key}.csv"]
            files[kept[-1]], self._record["made_from"][key] = content, kept[-1].removesuffix(".csv")
            if kept[-1] != "results.csv" and list(data) == list(results):
                warn(f"{key} was made from other rows than the results. They are in {kept[-1]}.")
        return files

    def finish(self, results: pd.DataFrame, files: Mapping[str, bytes] | None = None) -> None:
        """Write the result folder, with any further `files`, whole or not at all.

        An earlier, different one moves aside.
        """
        self._require_current()
        files = self._data_files(results) | dict(files or {})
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
            "code": self._cells and self._cells.code_key(),
            "datasets": self._datasets,
            **self._record,
        }
        text = json.dumps(record, indent=1, ensure_ascii=False, default=_plain)
        files["run.json"] = f"{text}\n".encode()
        if staging := os.environ.get(STAGING):
            _write(files, Path(staging))
            return
        with scratch_beside(self.folder) as scratch:
            _write(files, scratch)
            self.folder = publish(scratch, self.folder.with_name(self._name))
        print(f"Saved in {self.folder}")


def _parameters_among(variables: Mapping[str, Any], cells: Cells | None) -> dict[str, Any]:
    """When the Study's cell is run again, later cells' variables must not join them."""
    names = cells.parameters if cells else set()
    if not names:
        hidden = cells.shell.user_ns_hidden if cells else {}
        assigned = {name for _, code in cells.history for name in code.assigned} if cells else ()
        for name, value in variables.items():
            is_own = name not in hidden and not name.startswith(("_", "PAPERMILL_"))
            if is_own and (is_setting(value) or (name in assigned and _is_function(value))):
                names.add(name)
    return {name: value for name, value in variables.items() if name in names}


def _is_function(value: Any) -> bool:
    return callable(value) and hasattr(value, "__name__") and not isinstance(value, type)


def _from_papermill(notebook: str, cells: Cells | None) -> list[str]:
    """The names that it was given. A misspelt one would only get a warning from it."""
    known: list[str] = []
    for source, code in cells.history if cells else []:
        if source.startswith("# Parameters\n") and known:
            given = [name for name in code.assigned if not name.startswith("PAPERMILL_")]
            check_names(given, known, notebook)
            return given
        known += code.stores
    return []


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    is_part = callable(value) or hasattr(value, "describe") or hasattr(value, "encode")
    return label(value) if is_part else str(value)


def _check_file_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r'[^.<>:"/\\|?*\n][^<>:"/\\|?*\n]*', name):
        raise InputError(f"{name!r} will name a file, so it must be text without / : or the like.")


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
