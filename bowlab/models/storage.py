"""Codebooks and models as files: a zip of NumPy arrays and a JSON header. Nothing is pickled."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import bowlab
from bowlab.codebooks.codebook import Codebook, from_arrays, to_arrays
from bowlab.codebooks.encodings import as_encoding
from bowlab.core.cache import Entry, read_member
from bowlab.core.errors import InputError, warn
from bowlab.core.files import atomically
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.models.bag_of_words import BagOfWords
from bowlab.models.ensemble import CodebookEnsemble, has_one_numbering
from bowlab.models.members import as_detectors
from bowlab.models.seen import Seen
from bowlab.models.stored_parts import Handed, to_json

FORMAT_VERSION = 4
Saved = Codebook | BagOfWords | CodebookEnsemble


def save(thing: Saved, path: str | os.PathLike[str], *, relative: bool = False) -> None:
    """Write a `Codebook`, or a fitted `BagOfWords` or `CodebookEnsemble`, whole or not at all.

    Of a descriptor, encoding or rule of your own, only the name and settings are written.
    With `relative`, a folder of descriptors or weights is recorded as it is seen from the file.
    """
    kind = next((k for k in (Codebook, BagOfWords, CodebookEnsemble) if isinstance(thing, k)), None)
    if kind is None:
        raise InputError(f"Only codebooks and bowlab's estimators can be saved, not {type(thing)}.")
    if type(thing) is not kind:
        warn(f"{type(thing).__name__} is saved as a plain {kind.__name__}, without what it adds.")
    header: dict[str, Any] = {"format_version": FORMAT_VERSION, "kind": kind.__name__}
    header["written_by"] = f"bowlab {bowlab.__version__}"
    arrays: dict[str, Any] = {}
    if isinstance(thing, Codebook):
        codebooks = [thing]
    else:
        check_is_fitted(thing)
        header["settings"] = settings = {f.name: getattr(thing, f.name) for f in fields(kind)}
        header["encoding"] = thing.encoding_
        if isinstance(thing.random_state, np.random.RandomState):
            settings["random_state"] = None
        if isinstance(thing, BagOfWords):
            codebooks = [thing.codebook_]
            header["codebook_was_given"] = settings.pop("codebook") is not None
        else:
            codebooks = thing.codebooks_
            header |= {"classes": thing.classes_, "multilabel": thing.multilabel_}
            header |= {"validation_score": thing.validation_score_, "seen_by": thing.seen_.by}
            header["has_one_numbering"] = thing.has_one_numbering_
            arrays |= {
                "thresholds": thing.thresholds_,
                "member_thresholds": thing.member_thresholds_,
            }
            arrays |= {f"training_{name}": part for name, part in thing.seen_.arrays().items()}
            for member, detectors in enumerate(thing.detectors_):
                arrays |= {f"svm{member}/{name}": part for name, part in vars(detectors).items()}
    for member, book in enumerate(codebooks):
        learnt = to_arrays(book.words, book.projection, book.mixture)
        arrays |= {f"codebook{member}/{name}": array for name, array in learnt.items()}
    header["codebooks"] = [
        {"descriptor": book.descriptor, "max_side": book.max_side}
        | {"method": book.method, "n_points": book.n_points, "length": book.length}
        for book in codebooks
    ]
    text = json.dumps(header, indent=1, default=lambda v: to_json(v, path if relative else None))
    with (
        atomically(Path(path)) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as z,
    ):
        z.writestr("bowlab.json", text)
        for name, array in arrays.items():
            with z.open(f"{name}.npy", "w", force_zip64=True) as member_file:
                np.save(member_file, array, allow_pickle=False)


def load(
    path: str | os.PathLike[str], *, descriptor: Any = None, encoding: Any = None, rule: Any = None
) -> Any:
    """What `save` wrote, in this or any earlier release. Loading never runs code from the file.

    So a `descriptor`, `encoding` or `rule` of your own must be handed in, with the settings that
    it was saved with. If the members' descriptors differ, hand in a list.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Codebook(np.eye(5, 128)), f"{folder}/words.bowlab")
    ...     len(load(f"{folder}/words.bowlab"))
    5
    """
    with open(path, "rb") as file, blaming(path), zipfile.ZipFile(file) as archive:
        text = archive.read("bowlab.json")
        is_newer = (version := json.loads(text)["format_version"]) > FORMAT_VERSION
        names = [name for name in archive.namelist() if name.endswith(".npy") and not is_newer]
        arrays = {name[:-4]: read_member(archive, name) for name in names}
    if is_newer:
        raise InputError(
            f"{path} has format version {version}, and this bowlab reads up to {FORMAT_VERSION}. "
            "Upgrade bowlab."
        )
    handed = Handed(path, descriptor, encoding, rule)
    with blaming(path):
        header = json.loads(text, object_hook=handed.from_json)
    handed.require_a_match(path)
    with blaming(path):
        return _rebuild(*_upgraded(header, arrays))


@contextmanager
def blaming(path: str | os.PathLike[str], kind: str = "model or codebook") -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # damage shows in many ways
        raise InputError(
            f"{path} is damaged, or is not a bowlab {kind} ({error}). "
            "Copy it again, or make it anew under another name."
        ) from None


def is_saved_file(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, "bowlab.json").exists()


def _upgraded(header: dict[str, Any], arrays: Entry) -> tuple[dict[str, Any], Entry]:
    """In today's format. Nothing past here knows of an earlier one."""
    if header["format_version"] == 1:
        for book in header["codebooks"]:
            book["descriptor"] = DenseSIFT(**book.pop("sift"))
    if header["format_version"] <= 2:
        projected = [name.removesuffix("axes") for name in arrays if name.endswith("/axes")]
        arrays = arrays | {f"{folder}byte_scale": np.array(0.0) for folder in projected}
    if header["format_version"] <= 2 and (settings := header.get("settings")):
        if isinstance(given := settings.get("encoding"), str):
            settings["pooling"] = "max"  # which a name then meant, in any estimator
        if given is None or isinstance(given, str):
            name = given or settings["assignment"]
            header["encoding"] = as_encoding(name, settings["sigma"], settings["pooling"])
        else:
            header["encoding"], settings["sigma"] = given, None
        header["has_one_numbering"] = has_one_numbering(header.get("classes", []))
        keys = arrays.get("training_keys", np.empty(0, np.int64))
        header["seen_by"] = "bytes" if len(keys) else "nothing"
        arrays = arrays | {"training_keys": keys}
    return header, arrays


def _rebuild(header: dict[str, Any], arrays: Entry) -> Saved:
    def under(folder: str) -> Entry:
        return {n.removeprefix(folder): a for n, a in arrays.items() if n.startswith(folder)}

    codebooks = [
        Codebook(**book, **from_arrays(under(f"codebook{member}/")))
        for member, book in enumerate(header["codebooks"])
    ]
    if header["kind"] == "Codebook":
        return codebooks[0]
    settings = header["settings"] | {"scales": tuple(header["settings"]["scales"])}
    if header["kind"] == "BagOfWords":
        given = codebooks[0] if header["codebook_was_given"] else None
        transformer = BagOfWords(**settings, codebook=given)
        transformer.codebook_, transformer.encoding_ = codebooks[0], header["encoding"]
        return transformer

    model = CodebookEnsemble(**settings)
    model.classes_, model.multilabel_ = np.array(header["classes"]), header["multilabel"]
    model.thresholds_, model.member_thresholds_ = arrays["thresholds"], arrays["member_thresholds"]
    model.codebooks_, model.validation_score_ = codebooks, header["validation_score"]
    model.encoding_, model.has_one_numbering_ = header["encoding"], header["has_one_numbering"]
    model.seen_ = Seen.from_arrays(header["seen_by"], under("training_"))
    members = range(len(codebooks))
    model.detectors_ = [as_detectors(under(f"svm{member}/"), model.kernel) for member in members]
    if not model._scores([]).shape[1:] == model.classes_.shape == model.thresholds_.shape:
        raise ValueError("its parts do not fit together")
    return model
