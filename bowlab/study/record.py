"""One run of one notebook: its parameters, datasets, notes, figures and tables."""

import json
import os
import platform
import re
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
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
from bowlab.core.errors import InputError, InputWarning
from bowlab.core.parallel import local_jobs, seconds_spent
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor
from bowlab.reading.dataset import Dataset
from bowlab.study import inputs
from bowlab.study.folders import FORMAT_VERSION, STAGING, write_folder
from bowlab.study.notebook_file import name_and_question
from bowlab.study.origins import Origin, origin_of, provenance
from bowlab.study.parameters import (
    OF_SIFT,
    check_injected,
    check_out,
    check_values,
    is_setting,
    plain,
    refuse_sift_settings,
    shipped_defaults,
)
from bowlab.study.passes import Notebook, Pass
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


class Study:
    """Check a notebook's parameters, show what it finds, and save all of it at the end.

    In a notebook, `finish` saves only what came from one pass down the cells, as "Run All" makes.

    Parameters
    ----------
    name : the results go to ``out/name``, which is the attribute `folder`. A copy of one of our
        notebooks takes its own file's name.
    notebook_globals : pass ``globals()``. The parameters are the plain values set above, if used.
    **parameters : or name them yourself, as in a script.
    """

    def __init__(
        self, name: str, notebook_globals: Mapping[str, Any] | None = None, **parameters: Any
    ) -> None:
        _check_file_name(name)
        shell, self._defaults = get_ipython(), shipped_defaults(name)
        self._variables = shell.user_ns if shell else {}
        self._pass = Pass(Notebook.of(shell)) if shell else None
        found = {n: v for n, v in (notebook_globals or {}).items() if n[0] != "_" and is_setting(v)}
        if self._pass and notebook_globals is self._variables:
            found = {name: found[name] for name in found if name in self._pass.inputs}
        self._named, self._parameters = set(parameters), found | parameters
        sources = [cell.source for cell in Notebook.of(shell).cells] if shell else []
        self._injected = check_injected(sources, None if notebook_globals else parameters, name)
        check_values(self._parameters, self._defaults | {"out": None})
        self._name, self._question = name_and_question(name) if shell else (name, None)
        self.folder = Path(self._parameters.pop("out", "results")).expanduser() / self._name
        if STAGING not in os.environ:
            check_out(self.folder.parent)
        self._recorded = plain(self._parameters)  # as they are now, whatever a cell does to them
        self._watched = [n for n, v in self._parameters.items() if self._variables.get(n, ...) is v]
        self._overruled: dict[str, Any] = {}
        self._files: dict[str, bytes] = {}
        self._origins: dict[str, Origin | None] = {}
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

    def load_datasets(
        self, allow_unlabelled: bool = False, most: int | None = None
    ) -> list[Dataset]:
        """The `datasets` parameter, loaded. A named dataset that is absent is noted and skipped.

        The parameters `max_images`, `seed`, `skip_unreadable` and `group_near_copies` apply. An
        entry may be a mapping of `folder` and further keywords of `load_dataset`. Entries beyond
        the first `most` are neither loaded nor recorded.
        """
        datasets = inputs.load_datasets(self._parameters, allow_unlabelled, most)
        if most and len(datasets) == most < len(self._recorded["datasets"]):
            self.overrule(datasets=[dataset.name for dataset in datasets])
            print(f"This notebook uses only {', '.join(self._overruled['datasets'])}.")
        self._record["datasets"] = {dataset.name: inputs.record_of(dataset) for dataset in datasets}
        return datasets

    def descriptor(self) -> Descriptor:
        """The `descriptor` parameter as an object. For None, SIFT with `step` and `scales`."""
        sift = {name: self._parameters[name] for name in OF_SIFT if name in self._parameters}
        if (given := self._parameters.get("descriptor")) is None:
            return DenseSIFT(**sift)
        changed = [name for name, value in sift.items() if value != self._defaults.get(name, value)]
        refuse_sift_settings(dict.fromkeys(changed + self._injected))
        for name in sift:  # they are not what made the results
            self._recorded.pop(name, None)
        return inputs.named_descriptor(given)

    def overrule(self, **used: Any) -> None:
        """Record what was really used in place of some parameters, as a saved model's settings."""
        self._overruled |= plain(used)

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
        if (row := plain(facts)) not in self._record["facts"]:
            self._record["facts"].append(row)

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
        self._files[f"{name}.csv"] = to_csv(table)

    def _enter(self, kind: str, name: str, made: Any, caption: str) -> None:
        _check_file_name(name)
        self._record["captions"][f"{kind}/{name}"] = caption
        self._origins[f"{kind}/{name}"] = origin_of(made)

    def finish(self, results: pd.DataFrame, files: Mapping[str, bytes] | None = None) -> None:
        """Write the result folder, with any further `files`, whole or not at all.

        An earlier, different one moves aside.
        """
        contents = {**self._files, "results.csv": to_csv(results)}
        seconds = {**seconds_spent, "total": time.perf_counter() - self._start}
        record = {
            "format_version": FORMAT_VERSION,
            "notebook": self._name,
            "question": self._question,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "parameters": self._parameters_used() | self._overruled,
            "versions": {"bowlab": bowlab.__version__, "python": platform.python_version()}
            | {library: version(library) for library in _LIBRARIES}
            | {"opencv": cv2.__version__},
            "machine": {"system": platform.system(), "cpu": platform.machine()}
            | {"jobs": local_jobs()},
            "seconds": {stage: round(spent, 1) for stage, spent in seconds.items()},
            "code": self._pass and self._pass.code_key({*self._watched, "out"}),
            **self._record,
            **provenance(self._origins, contents),
        }
        contents["run.json"] = f"{json.dumps(record, indent=1, ensure_ascii=False)}\n".encode()
        contents |= files or {}
        if staging := os.environ.get(STAGING):  # where it waits for the executed notebook
            write_folder(contents, Path(staging, f"{len(os.listdir(staging)):04}_{self._name}"))
        else:
            self.folder = write_folder(contents, self.folder.with_name(self._name))
            print(f"Saved in {self.folder}")

    def _parameters_used(self) -> dict[str, Any]:
        """Or a refusal, if the results did not come from one pass under them."""
        if not self._pass:
            return self._recorded
        used = {*self._named, *self._injected, *self._defaults, *inputs.USED}
        names = self._pass.parameters(self._watched, used.intersection(self._watched))
        kept = {n: v for n, v in self._recorded.items() if n in names or n not in self._watched}
        for name in kept.keys() & names:
            if (now := self._variables.get(name)) is not self._parameters[name] or (
                not hasattr(now, "__dict__") and repr(plain(now)) != repr(kept[name])
            ):
                self._pass.refuse(f"the parameter `{name}` changed after the Study was made")
        return kept


def _check_file_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r'[^.<>:"/\\|?*\n][^<>:"/\\|?*\n]*', name):
        raise InputError(f"{name!r} will name a file, so it must be text without / : or the like.")
