"""The command line. Only the chosen command is imported, so that --help is instant."""

import argparse
import atexit
import gc
import importlib
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

import bowlab
from bowlab.commands.folder import flags
from bowlab.core.errors import MAX_LISTED, InputError, InputWarning, suggestion
from bowlab.models.recipes import RECIPES

AddArgument = Callable[..., argparse.Action]

_DESCRIPTORS = "a name such as dinov2, a folder of descriptor files, or module:Name"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or in `sys.argv`, and return its exit code."""
    _write_any_text()
    gc.set_threshold(10_000)  # at the default, garbage collection slows compiling by a sixth
    atexit.register(gc.freeze)  # a last collection among all the modules would only delay the exit
    options = _parser().parse_args(arguments)
    with _plain_notes():
        try:
            return _run(options)
        except BrokenPipeError:  # as in `bowlab predict ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (InputError, OSError) as error:
            print(f"bowlab: {error}", file=sys.stderr)
            return 1
        except MemoryError as error:
            way_out = "Lower --jobs, use fewer or smaller images, or free some memory"
            print(f"bowlab: out of memory. {way_out}. {error}".strip(), file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("\nbowlab: interrupted. Finished work is cached.", file=sys.stderr)
            return 130


def _run(options: argparse.Namespace) -> int:
    """Import the chosen command, run it, and return its exit code."""
    from bowlab.core.cache import running_job

    _export(options)
    command = importlib.import_module(f"bowlab.commands.{options.command}")
    with running_job():
        return int(command.main(options))


@contextmanager
def _plain_notes() -> Iterator[None]:
    """Print each warning about the input once, as a note with no file name or line number."""
    show_as_usual, shown = warnings.showwarning, set()

    def show(
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        if not issubclass(category, InputWarning):
            show_as_usual(message, category, filename, lineno, file, line)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"Note: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def _parser() -> argparse.ArgumentParser:
    """The parser of every command and its flags."""
    parser = argparse.ArgumentParser("bowlab", description="A notebook study of visual codebooks.")
    parser.add_argument("--version", action="version", version=f"bowlab {bowlab.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *parents: argparse.ArgumentParser) -> AddArgument:
        subparser = commands.add_parser(name, help=summary, description=summary, parents=parents)
        return subparser.add_argument

    # Each of these holds arguments that several commands share.
    data = argparse.ArgumentParser(add_help=False)
    data.add_argument("--data", type=Path, metavar="DIR", help="the folder of named datasets")
    work = argparse.ArgumentParser(add_help=False, parents=[data])
    work.add_argument("--jobs", type=_positive, metavar="N", help="threads (default: every core)")
    work.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to compute on")
    folder = argparse.ArgumentParser(add_help=False, parents=[flags()])
    folder.add_argument("folder", metavar="FOLDER", help="a folder of images, or a dataset's name")
    skip = argparse.ArgumentParser(add_help=False)
    skip.add_argument("--skip-unreadable", action="store_true", help="name broken files, and go on")
    model = argparse.ArgumentParser(add_help=False, parents=[skip, work])
    model.add_argument("model", type=Path, metavar="MODEL")
    model.add_argument("--descriptor", metavar="module:Name", help="if the model has your own")

    _add_run(command("run", "Run notebooks, and save their figures and tables.", work))
    _add_report(command("report", "Show saved results as one page, figures and tables."))

    add = command("init", "Copy the notebooks into a folder. Nothing is overwritten.")
    add("directory", type=Path, metavar="DIR")

    add = command("check", "Say whether a folder of images is sound.", folder, work)
    add("--all", action="store_true", help=f"name every file, not {MAX_LISTED} of each kind")

    _add_train(command("train", "Train a model, and estimate how good it is.", folder, skip, work))

    add = command("predict", "Print each image's classes and scores as CSV.", model)
    add("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")

    add = command("evaluate", "Measure a model on labelled images.", model, folder)
    add("--out", type=Path, default=Path("results"), metavar="DIR", help="writes DIR/evaluate")

    add = command("index", "Index a folder for search, or bring its index up to date.", skip, work)
    add("folder", type=Path, metavar="FOLDER", help="of images; it needs no labels")
    add("--out", type=Path, required=True, metavar="INDEX", help="the file to write or update")
    add("--words-from", type=Path, metavar="PATH", help="a folder, or a saved codebook or index")
    add("--descriptor", metavar="NAME", help=f"{_DESCRIPTORS} (default: RootSIFT)")

    add = command("search", "Print the indexed images most like each query, as CSV.", skip, work)
    add("index", type=Path, metavar="INDEX")
    add("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")
    add("--top", type=_positive, default=10, metavar="N", help="hits for each (default: 10)")
    add("--sheet", type=Path, metavar="FILE", help="draw queries and hits, in a .png, .pdf or .svg")
    add("--descriptor", metavar="module:Name", help="if the index has your own")

    add = command("duplicates", "Print each set of copies in a folder, as CSV.", skip, work)
    add("folder", type=Path, metavar="FOLDER", help="of images; it needs no labels")
    add("--sheet", type=Path, metavar="FILE", help="draw each set, in a .png, .pdf or .svg")

    add = command("fetch", "Download a dataset.", data)
    add("dataset", metavar="DATASET", help="caltech101, scenes15, or one of the MIRFLICKR sets")
    by_hand = "an archive that you downloaded by hand"
    add("--archive", type=Path, action="append", default=[], metavar="FILE", help=by_hand)

    add = command("cache", "Show or delete cached work. Downloaded datasets stay.")
    add("action", choices=["info", "clear"])
    return parser


def _add_run(add: AddArgument) -> None:
    """Add the arguments of `bowlab run`."""
    add_repeatable = partial(add, action="append", default=[])
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a name or an .ipynb file (default: all)")
    add("--preset", choices=["demo", "paper", "published"], default="demo", help="default: demo")
    add("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    add_repeatable(
        "-p",
        dest="parameter",
        nargs=2,
        metavar=("NAME", "VALUE"),
        help="set a parameter; the value is YAML",
    )
    add_repeatable("-f", dest="file", type=Path, metavar="FILE", help="parameters in YAML")


def _add_report(add: AddArgument) -> None:
    """Add the arguments of `bowlab report`."""
    add_pairs = partial(add, action="append", default=[], nargs=2)
    add("results", nargs="?", metavar="RESULTS", help="a run's --out (default: our full run)")
    add("--out", type=Path, default=Path("results"), metavar="DIR", help="writes DIR/report")
    add("--width", type=float, default=7.0, metavar="INCHES", help="of figures (default: 7)")
    add("--height", type=float, metavar="INCHES", help="of figures (default: what each needs)")
    add("--font", metavar="FAMILY", help="an installed one, such as STIXGeneral")
    add("--font-size", type=float, default=8.5, metavar="POINTS", help="default: 8.5")
    add("--greyscale", action="store_true", help="for print")
    add_pairs("--name", metavar=("NAME", "SHOWN"), help="a display name for a dataset or class")
    add_pairs(
        "--figure",
        metavar=("NAME", "module:function"),
        help="redraw a figure with your draw(results, look)",
    )


def _add_train(add: AddArgument) -> None:
    """Add the arguments that only `bowlab train` has."""
    add(
        "--out",
        type=Path,
        required=True,
        metavar="MODEL",
        help="the file to write; a model that is there moves aside",
    )
    add(
        "--recipe",
        type=_recipes,
        metavar="NAME[,NAME...]",
        help=f"the recipes to compare, of {', '.join(RECIPES)} (default: ensemble-paper, vlad and "
        "multiscale; with --words or --descriptor, ensemble-paper alone)",
    )
    add(
        "--words",
        type=_positives,
        metavar="N[,N...]",
        help="the sizes of codebook to compare (default: each recipe's own)",
    )
    add("--descriptor", metavar="NAME", help=f"{_DESCRIPTORS} (default: the recipe's)")
    add("--members", type=_positive, default=1, metavar="N", help="codebooks (default: 1)")
    add("--any-orientation", action="store_true", help="also learn from turned copies")
    add(
        "--balance",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="let each class count equally (the default), or favour the common classes",
    )
    add(
        "--keep-sizes",
        action="store_true",
        help="do not bring the images to a common size when their size predicts their class",
    )
    add(
        "--max-side",
        type=_positive,
        default=1024,
        metavar="PIXELS",
        help="shrink longer images to this (default: 1024)",
    )
    add("--max-images", type=_positive, metavar="N", help="use a stratified sample of this many")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")


def _positive(text: str) -> int:
    """Read a whole number that is 1 or more."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, not {text!r}")
    return int(text)


def _positives(text: str) -> list[int]:
    """Read such numbers from a list with commas, such as "64,256"."""
    if re.search(r",0", text):  # "1,024" would otherwise be read as 1 and 24
        raise argparse.ArgumentTypeError(f"a comma separates two numbers, so {text!r} is unclear")
    return [_positive(part.strip()) for part in text.split(",")]


def _recipes(text: str) -> list[str]:
    """Read the names of recipes from a list with commas."""
    names = [part.strip() for part in text.split(",")]
    for name in names:
        if name not in RECIPES:
            raise argparse.ArgumentTypeError(f"{name!r} is unknown. {suggestion(name, RECIPES)}")
    return names


def _write_any_text() -> None:
    """Files and pipes get UTF-8, in any locale. A terminal gets escapes for what it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if stream.isatty() or os.environ.get("PYTHONIOENCODING"):
            stream.reconfigure(errors="backslashreplace")
        else:  # with a file name that the locale cannot decode as its own bytes
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")


def _export(options: argparse.Namespace) -> None:
    """Options about the machine travel in the environment, which a notebook's kernel inherits."""
    data = getattr(options, "data", None)
    if data and options.command != "fetch" and not data.expanduser().is_dir():
        raise InputError(f"--data {data} is not a folder.")
    for name in ("data", "jobs", "scheduler"):
        if value := getattr(options, name, None):
            os.environ[f"BOWLAB_{name.upper()}"] = str(value)
