"""One run of one notebook: its parameters, datasets, notes, figures and tables."""

import json
import os
import platform
import re
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TextIO, TypeVar

import cv2
import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

import bowlab
from bowlab.core.errors import InputError, InputWarning
from bowlab.core.parallel import local_jobs, seconds_spent
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.network import network_record
from bowlab.descriptors.protocol import Descriptor
from bowlab.reading.dataset import Dataset
from bowlab.study import inputs
from bowlab.study.folders import FORMAT_VERSION, STAGING, write_folder
from bowlab.study.kernel_log import KernelLog, kernel_log
from bowlab.study.notebook_file import NotebookFile
from bowlab.study.origins import Origin, origin_of, provenance
from bowlab.study.parameters import (
    OF_SIFT,
    check_injected,
    check_out,
    check_values,
    lists_of_one,
    refuse_sift_settings,
    shipped_defaults,
)
from bowlab.study.saving import RESTART, code_hash, may_save, notebook_of, question_of
from bowlab.study.settings import check_spelling, plain_values, settings_among, state_of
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

Item = TypeVar("Item")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pillow", "pandas", "matplotlib")
_SECONDS_BETWEEN_PROGRESS = 5
_show_other_warning = warnings.showwarning


class Study:
    """Check a notebook's parameters, show what it finds, and save all of it at the end.

    In a notebook, `finish` saves only if no cell of the kernel has run twice or broken off. That is
    so after "Restart Kernel and Run All Cells", and under papermill.

    Parameters
    ----------
    name : str
        The results go to ``out/name``. A copy of one of our notebooks takes its own file's name.
    notebook_globals : mapping, optional
        Pass ``globals()``. The parameters are then the plain values, small arrays, parts and
        functions that exist at this moment, except those whose names begin with an underscore.
    **parameters
        The parameters by name, as in a script. The parameter `out` is the folder to save under,
        and is ``"results"`` by default.

    Attributes
    ----------
    folder : Path
        Where the results go.
    """

    def __init__(
        self, name: str, notebook_globals: Mapping[str, object] | None = None, **parameters: object
    ) -> None:
        _check_file_name(name)
        self._kernel = kernel_log()
        self._defaults = shipped_defaults(name)
        self._variables = notebook_globals or (self._kernel.shell.user_ns if self._kernel else {})
        self._parameters = (self._settings() if notebook_globals else {}) | parameters
        # These are used by the Study or by its caller, although no cell may mention them.
        self._known_names = [*parameters, *self._defaults, *inputs.USED, "out"]
        self._injected: list[str] = []
        self._name = name
        if self._kernel:
            self._check_notebook(self._kernel, None if notebook_globals else parameters)
        self._wrap_single_values()
        check_values(self._parameters, self._defaults | {"out": None})

        out = Path(str(self._parameters.pop("out", "results"))).expanduser()
        if STAGING not in os.environ:
            check_out(out)
        self.folder = out / self._name

        self._recorded = plain_values(self._parameters)
        self._states = {
            name: state_of(value)
            for name, value in self._parameters.items()
            if self._variables.get(name, ...) is value
        }
        self._files: dict[str, bytes] = {}
        self._origins: dict[str, Origin] = {}
        self._datasets: dict[str, object] = {}
        self._captions: dict[str, str] = {}
        self._notes: list[str] = []
        self._facts: list[dict[str, object]] = []
        self._overruled: dict[str, object] = {}
        self._start = time.perf_counter()
        seconds_spent.clear()
        if self._kernel:
            mpl.rcParams.update(STYLE)
            warnings.showwarning = self._show_warning
            warnings.simplefilter("always", InputWarning)

    def load_datasets(
        self, allow_unlabelled: bool = False, most: int | None = None
    ) -> list[Dataset]:
        """Load the parameter `datasets`. A named dataset that is absent is noted and skipped.

        The parameters `max_images`, `seed`, `skip_unreadable` and `group_near_copies` apply. An
        entry of `datasets` may be a mapping of `folder` and further keywords of `load_dataset`.

        Parameters
        ----------
        allow_unlabelled : bool
            Whether a folder without labels is accepted, as a source of words.
        most : int, optional
            Entries beyond the first `most` are neither loaded nor recorded.

        Returns
        -------
        list of Dataset
        """
        parameters = self._parameters | lists_of_one(self._parameters, {"datasets": []})
        datasets = inputs.load_datasets(parameters, allow_unlabelled, most)
        asked = parameters["datasets"]
        if isinstance(asked, list | tuple) and len(datasets) == most and most < len(asked):
            names = [dataset.name for dataset in datasets]
            self.overrule(datasets=names)
            print(f"This notebook uses only {', '.join(names)}.")
        self._datasets = {dataset.name: inputs.record_of(dataset) for dataset in datasets}
        return datasets

    def load_sources(self) -> list[Dataset]:
        """Load the parameter `sources`: collections that only give words, and need no labels.

        Call it after `load_datasets`, whose parameters and form of entries apply here too. A named
        dataset that is absent is noted and skipped.

        Returns
        -------
        list of Dataset
        """
        parameters = self._parameters | lists_of_one(self._parameters, {"sources": []})
        sources = inputs.load_sources(parameters)
        for source in sources:
            self._datasets.setdefault(source.name, inputs.record_of(source) | {"split": None})
        return sources

    def descriptor(self) -> Descriptor:
        """Return the parameter `descriptor` as an object; for None, SIFT of `step` and `scales`."""
        sift = {name: self._parameters[name] for name in OF_SIFT if name in self._parameters}
        given = self._parameters.get("descriptor")
        if given is None:
            return DenseSIFT(**sift)  # type: ignore[arg-type]  # it checks its own arguments
        changed = [name for name, value in sift.items() if value != self._defaults.get(name, value)]
        refuse_sift_settings(dict.fromkeys(changed + self._injected))
        for name in sift:  # they are not what made the results
            self._recorded.pop(name, None)
            self._states.pop(name, None)
        return inputs.named_descriptor(given)

    def overrule(self, **used: object) -> None:
        """Record what was really used in place of some parameters.

        Parameters
        ----------
        **used
            The values by their parameters' names, such as the settings of a saved model.
        """
        self._overruled |= plain_values(used)

    def progress(self, items: Sequence[Item], label: str) -> Iterator[Item]:
        """Iterate, and after slow steps say how long the rest will take.

        Parameters
        ----------
        items : sequence
            What to iterate over.
        label : str
            The words that begin each line of progress.
        """
        start = last_shown = time.perf_counter()
        for n_done, item in enumerate(items, 1):
            yield item
            now = time.perf_counter()
            if now - last_shown <= _SECONDS_BETWEEN_PROGRESS:
                continue
            last_shown = now
            line = f"{label}: {n_done} of {len(items)} done"
            if n_done < len(items):
                seconds_left = (now - start) / n_done * (len(items) - n_done)
                line += f", about {tqdm.format_interval(seconds_left)} left"
            print(line, file=sys.stderr)

    def note(self, **facts: object) -> None:
        """Add a row to the facts in ``run.json``, unless it is there already.

        Parameters
        ----------
        **facts
            Any values by name, such as the number of descriptors that were really used.
        """
        row = plain_values(facts)
        if row not in self._facts:
            self._facts.append(row)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show a figure with its caption, and keep it as PDF, SVG and PNG.

        Parameters
        ----------
        name : str
            The name of its files, without a suffix.
        figure : Figure
            Any matplotlib figure.
        caption : str
            The text that stands below it, here and in a report.
        """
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
        """Show a table with its caption, and keep it as Markdown and LaTeX.

        Parameters
        ----------
        name : str
            The name of its files, without a suffix.
        table : DataFrame
            The table. A named index becomes its first columns.
        caption : str
            The text that stands below it, here and in a report.
        columns : sequence or mapping, optional
            The columns to keep, or a mapping from those to their headings.
        digits : int, optional
            The number of decimals that fractions are rounded to.
        """
        table = for_reading(table, columns, digits)
        self._enter("tables", name, table, caption)
        self._files |= table_files(name, table, caption)
        show(table, caption)

    def verdicts(self, verdicts: pd.DataFrame) -> None:
        """Show verdicts, and keep them as a table and as ``verdicts.csv``.

        Parameters
        ----------
        verdicts : DataFrame
            A table from `judge`.
        """
        self.keep("verdicts", verdicts)
        if verdicts.empty:
            print("These datasets and parameters give no comparison that a claim is about.")
            return
        caption = verdicts_caption(verdicts)
        self.table("verdicts", readable_verdicts(verdicts), caption)
        self._enter("tables", "verdicts", verdicts, caption)  # the text has lost their origin

    def keep(self, name: str, table: pd.DataFrame) -> None:
        """Keep a further table, without showing it.

        Parameters
        ----------
        name : str
            It is saved as ``name.csv``.
        table : DataFrame
            The table. Its index is not saved.
        """
        _check_file_name(name)
        self._files[f"{name}.csv"] = to_csv(table)

    def finish(self, results: pd.DataFrame, files: Mapping[str, bytes] | None = None) -> None:
        """Write the result folder, whole or not at all. An earlier, different one moves aside.

        If a cell of this kernel has run twice or broken off, nothing is written, and one line says
        how to save.

        Parameters
        ----------
        results : DataFrame
            A row for each measurement, which is saved as ``results.csv``. If it has a column
            `made_with`, the report gives its values as the method.
        files : mapping, optional
            The contents of further files, by their paths within the folder.

        Raises
        ------
        InputError
            If a parameter is misspelt, or has changed since the Study was made.
        """
        question = code = None
        if self._kernel:
            notebook = notebook_of(self._kernel)
            if not may_save(self._kernel, notebook):
                return
            self._close_parameters(self._kernel, notebook)
            question = question_of(self._kernel, notebook, self._name)
            code = code_hash(self._kernel, self._parameters)

        contents = {**self._files, "results.csv": to_csv(results)}
        made_by, made_from = provenance(self._origins, contents)
        record = self._record(results, question, code) | {
            "made_by": made_by,
            "made_from": made_from,
        }
        contents["run.json"] = f"{json.dumps(record, indent=1, ensure_ascii=False)}\n".encode()
        contents |= files or {}
        if staging := os.environ.get(STAGING):  # there it waits for the executed notebook
            number = len(os.listdir(staging))
            write_folder(contents, Path(staging, f"{number:04}_{self._name}"))
        else:
            self.folder = write_folder(contents, self.folder.with_name(self._name))
            print(f"Saved in {self.folder}")

    def _settings(self) -> dict[str, object]:
        """The notebook's settings, without IPython's own variables and an earlier Study's work."""
        others: dict[str, object] = {}
        if self._kernel:
            others = self._kernel.shell.user_ns_hidden | self._kernel.working_variables
        own = {n: value for n, value in self._variables.items() if others.get(n, ...) is not value}
        return settings_among(own)

    def _check_notebook(self, kernel: KernelLog, named: Mapping[str, object] | None) -> None:
        """Refuse misspelt parameters before the work, and take the name of a copy's file."""
        notebook = notebook_of(kernel)
        if notebook and self._defaults:
            self._name = notebook.name
        saved = notebook.sources if notebook else []
        ran = [execution.source for execution in kernel.executions]
        if kernel.second_try(saved):
            # An old variable would stand in for a misspelt one. The earlier try shows what is used.
            check_spelling(self._parameters, self._known_names, [*saved, *ran])
            return
        self._injected = check_injected(ran, named, self._name)
        self._known_names += self._injected
        if saved and (kernel.is_batch or set(ran) <= set(saved)):  # so the cells below are known
            check_spelling(self._parameters, self._known_names, saved)

    def _wrap_single_values(self) -> None:
        """Make ``datasets = "photos"`` a list, also for the cells that read the variable."""
        lists = lists_of_one(self._parameters, self._defaults)
        for name, values in lists.items():
            is_variable = self._variables.get(name, ...) is self._parameters[name]
            if is_variable and isinstance(self._variables, MutableMapping):
                self._variables[name] = values
        self._parameters |= lists

    def _show_warning(
        self,
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        """Show notes plainly, and each of their lines once, however many runs repeat it."""
        if not issubclass(category, InputWarning):
            _show_other_warning(message, category, filename, lineno, file, line)
            return
        heading, *items = str(message).split("\n")
        earlier = [note.split("\n") for note in self._notes if note.startswith(heading)]
        new_items = [item for item in items if not any(item in note for note in earlier)]
        if new_items or not earlier:
            note = "\n".join([heading, *new_items])
            self._notes.append(note)
            print(f"Note: {note}", file=sys.stderr)

    def _enter(self, kind: str, name: str, made: Figure | pd.DataFrame, caption: str) -> None:
        """Note a figure's or a table's caption, and which function and rows made it, if known."""
        _check_file_name(name)
        key = f"{kind}/{name}"
        self._captions[key] = caption
        self._origins.pop(key, None)
        if origin := origin_of(made):
            self._origins[key] = origin

    def _close_parameters(self, kernel: KernelLog, notebook: NotebookFile | None) -> None:
        """Refuse a parameter that changed or is misspelt, and set all other variables aside."""
        for name, state in self._states.items():
            if name in self._variables and state_of(self._variables[name]) != state:
                raise InputError(
                    f"Nothing was saved, because the parameter `{name}` changed after the Study "
                    "was made. Set it only above the Study, or only below it if it is no "
                    f"parameter. Then choose {RESTART}."
                )
        ran = [execution.source for execution in kernel.executions]
        saved = notebook.sources if notebook else []
        check_spelling(self._parameters, self._known_names, [*ran, *saved])
        kernel.working_variables = {
            name: value
            for name, value in self._variables.items()
            if name not in self._parameters and name not in self._known_names
        }

    def _record(
        self, results: pd.DataFrame, question: str | None, code: str | None
    ) -> dict[str, object]:
        """The entries of ``run.json`` that describe this run."""
        versions = {"bowlab": bowlab.__version__, "python": platform.python_version()}
        versions |= {library: version(library) for library in _LIBRARIES}
        versions["opencv"] = cv2.__version__
        machine = {"system": platform.system(), "cpu": platform.machine(), "jobs": local_jobs()}
        network_versions, arithmetic = network_record()
        seconds = {**seconds_spent, "total": time.perf_counter() - self._start}
        methods = results["made_with"].dropna().unique() if "made_with" in results else []
        return {
            "format_version": FORMAT_VERSION,
            "notebook": self._name,
            "question": question,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "parameters": self._recorded | self._overruled,
            "methods": [str(method) for method in methods if method],
            "versions": versions | network_versions,
            "machine": machine | arithmetic,
            "seconds": {stage: round(spent, 1) for stage, spent in seconds.items()},
            "code": code,
            "datasets": self._datasets,
            "captions": self._captions,
            "notes": self._notes,
            "facts": self._facts,
        }


def _check_file_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r'[^.<>:"/\\|?*\n][^<>:"/\\|?*\n]*', name):
        raise InputError(f"{name!r} will name a file, so it must be text without / : or the like.")
