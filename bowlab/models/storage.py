"""Codebooks and models as files: a zip of NumPy arrays and a JSON header. Nothing is pickled."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import bowlab
from bowlab.algorithms.balancing import Balance
from bowlab.algorithms.familiarity import Familiarity
from bowlab.codebooks.codebook import Codebook, from_arrays, to_arrays
from bowlab.codebooks.encodings import as_encoding
from bowlab.core.archives import read_member
from bowlab.core.cache import Entry
from bowlab.core.errors import InputError, warn
from bowlab.core.files import atomically
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.models.bag_of_words import BagOfWords, BagSettings
from bowlab.models.ensemble import CodebookEnsemble, has_one_numbering
from bowlab.models.members import as_detectors
from bowlab.models.seen import Seen
from bowlab.models.stored_parts import Handed, to_json

FORMAT_VERSION = 4
Saved = Codebook | BagOfWords | CodebookEnsemble
PathLike = str | os.PathLike[str]
Header = dict[str, Any]  # the JSON of a file, with objects for its descriptors, encoding and rule
_HEADER = "bowlab.json"
_OF_A_CODEBOOK = ("descriptor", "max_side", "method", "n_points", "length")


def save(thing: Saved, path: PathLike, *, relative: bool = False) -> None:
    """Write a codebook or a fitted estimator to a file, whole or not at all.

    Of a descriptor, encoding or rule of your own, only the name and the settings are written.

    Parameters
    ----------
    thing : Codebook, BagOfWords or CodebookEnsemble
        What to save.
    path : str or path
        The file to write. An existing file is replaced.
    relative : bool, default=False
        Record a folder of descriptors or weights as it is seen from the file, so that the two can
        be moved together.
    """
    header, arrays = _take_apart(thing)
    as_json = partial(to_json, file=path if relative else None)
    text = json.dumps(header, indent=1, default=as_json)
    with (
        atomically(Path(path)) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(_HEADER, text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(
    path: PathLike, *, descriptor: object = None, encoding: object = None, rule: object = None
) -> Any:
    """Read what `save` wrote, in this or any earlier release. No code from the file is ever run.

    Parameters
    ----------
    path : str or path
        The file.
    descriptor, encoding, rule : object, optional
        A part of your own that the file was made with, which it cannot hold. The part must have
        the settings that it was saved with. If the members' descriptors differ, pass a list.

    Returns
    -------
    Codebook, BagOfWords or CodebookEnsemble

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Codebook(np.eye(5, 128)), f"{folder}/words.bowlab")
    ...     len(load(f"{folder}/words.bowlab"))
    5
    """
    text, arrays = _read(path)
    handed = Handed(path, descriptor, encoding, rule)
    with blaming(path):
        header = json.loads(text, object_hook=handed.from_json)
    handed.require_a_match(path)
    with blaming(path):
        _upgrade(header, arrays)
        return _put_together(header, arrays)


@contextmanager
def blaming(path: PathLike, kind: str = "model or codebook") -> Iterator[None]:
    """Report any failure within as damage to the file at `path`, except a lack of memory."""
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
    """Whether `save` seems to have written this file."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, _HEADER).exists()


def _take_apart(thing: Saved) -> tuple[Header, Entry]:
    """The JSON header and the named arrays that a file of `thing` holds."""
    kinds = [kind for kind in (Codebook, BagOfWords, CodebookEnsemble) if isinstance(thing, kind)]
    if not kinds:
        raise InputError(f"Only codebooks and bowlab's estimators can be saved, not {type(thing)}.")
    kind = kinds[0]
    if type(thing) is not kind:
        warn(f"{type(thing).__name__} is saved as a plain {kind.__name__}, without what it adds.")
    header: Header = {
        "format_version": FORMAT_VERSION,
        "kind": kind.__name__,
        "written_by": f"bowlab {bowlab.__version__}",
    }
    arrays: Entry = {}
    if isinstance(thing, Codebook):
        codebooks = [thing]
    elif isinstance(thing, BagOfWords):
        header |= _estimator_header(thing, BagOfWords)
        header["codebook_was_given"] = header["settings"].pop("codebook") is not None
        codebooks = [thing.codebook_]
    else:
        header |= _estimator_header(thing, CodebookEnsemble) | _classifier_header(thing)
        arrays |= _classifier_arrays(thing)
        codebooks = thing.codebooks_
    header["codebooks"] = [
        {name: getattr(codebook, name) for name in _OF_A_CODEBOOK} for codebook in codebooks
    ]
    for member, codebook in enumerate(codebooks):
        learnt = to_arrays(codebook.words, codebook.projection, codebook.mixture)
        arrays |= _prefixed(f"codebook{member}/", learnt)
    return header, arrays


def _estimator_header(estimator: BagSettings, kind: type[BagSettings]) -> Header:
    """The estimator's constructor arguments, and the encoding that it used."""
    check_is_fitted(estimator)
    settings = {one.name: getattr(estimator, one.name) for one in fields(kind)}
    if isinstance(estimator.random_state, np.random.RandomState):
        settings["random_state"] = None
    return {"settings": settings, "encoding": estimator.encoding_}


def _classifier_header(model: CodebookEnsemble) -> Header:
    """What a classifier has learnt that is not an array."""
    return {
        "classes": model.classes_,
        "multilabel": model.multilabel_,
        "n_images": model.n_images_,
        "validation_score": model.validation_score_,
        "seen_by": model.seen_.by,
        "has_one_numbering": model.has_one_numbering_,
    }


def _classifier_arrays(model: CodebookEnsemble) -> Entry:
    """The arrays that a classifier has learnt, apart from its codebooks."""
    arrays = {"thresholds": model.thresholds_, "member_thresholds": model.member_thresholds_}
    arrays |= _prefixed("training_", model.seen_.arrays())
    if model.balance_ is not None:
        arrays |= _prefixed("balance/", model.balance_._asdict())
    if model.familiarity_ is not None:
        arrays |= _prefixed("familiarity/", model.familiarity_._asdict())
    for member, detectors in enumerate(model.detectors_):
        arrays |= _prefixed(f"svm{member}/", vars(detectors))
    return arrays


def _prefixed(prefix: str, arrays: Entry) -> Entry:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: Entry) -> dict[str, Any]:
    """The arrays whose names start with `prefix`, without it."""
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays[name] for name in names}


def _read(path: PathLike) -> tuple[bytes, Entry]:
    """The header's text and the arrays, unless the file comes from a later release."""
    with open(path, "rb") as file, blaming(path), zipfile.ZipFile(file) as archive:
        text = archive.read(_HEADER)
        version = json.loads(text)["format_version"]
        if version <= FORMAT_VERSION:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return text, {name.removesuffix(".npy"): read_member(archive, name) for name in names}
    raise InputError(
        f"{path} has format version {version}, and this bowlab reads up to {FORMAT_VERSION}. "
        "Upgrade bowlab."
    )


def _upgrade(header: Header, arrays: Entry) -> None:
    """Bring a file's contents to today's format, in place. No other code knows an earlier one."""
    steps = [_upgrade_from_1, _upgrade_from_2, _upgrade_from_3]
    for step in steps[header["format_version"] - 1 :]:
        step(header, arrays)


def _upgrade_from_1(header: Header, arrays: Entry) -> None:
    for codebook in header["codebooks"]:
        codebook["descriptor"] = DenseSIFT(**codebook.pop("sift"))


def _upgrade_from_2(header: Header, arrays: Entry) -> None:
    """Add what format 3 introduced, so that the model gives the scores that it gave before.

    Format 2 never rounded projected descriptors to bytes, which a `byte_scale` of 0 says. It did
    not store the encoding that was used, so that is rebuilt from the settings. It did not say
    whether class indices are unambiguous (`has_one_numbering`). It knew its training images at
    most by the bytes of their files, which `seen_by` records.
    """
    projected = [name.removesuffix("axes") for name in arrays if name.endswith("/axes")]
    arrays |= {f"{prefix}byte_scale": np.array(0.0) for prefix in projected}
    if header["kind"] == "Codebook":
        return
    settings = header["settings"]
    given = settings.get("encoding")
    if isinstance(given, str):
        settings["pooling"] = "max"  # in format 2, encoding="hard" or "soft" implied this
    if given is None or isinstance(given, str):
        name = given or settings["assignment"]
        header["encoding"] = as_encoding(name, settings["sigma"], settings["pooling"])
    else:
        header["encoding"], settings["sigma"] = given, None
    header["has_one_numbering"] = has_one_numbering(header.get("classes", []))
    keys = arrays.setdefault("training_keys", np.empty(0, np.int64))
    header["seen_by"] = "bytes" if len(keys) else "nothing"


def _upgrade_from_3(header: Header, arrays: Entry) -> None:
    """Format 3 had a key for each training image, and neither balance nor familiarity."""
    header["n_images"] = len(arrays.get("training_keys", ())) or None


def _put_together(header: Header, arrays: Entry) -> Saved:
    """The codebook or estimator that a file's contents describe, in today's format."""
    codebooks = [
        Codebook(**_with_tuples(facts), **from_arrays(_under(f"codebook{member}/", arrays)))
        for member, facts in enumerate(header["codebooks"])
    ]
    if header["kind"] == "Codebook":
        return codebooks[0]
    if header["kind"] == "CodebookEnsemble":
        return _classifier_from(header, arrays, codebooks)
    given = codebooks[0] if header["codebook_was_given"] else None
    transformer = BagOfWords(**_with_tuples(header["settings"]), codebook=given)
    transformer.codebook_, transformer.encoding_ = codebooks[0], header["encoding"]
    return transformer


def _with_tuples(settings: Header) -> Header:
    """JSON gives a list where the settings had a tuple."""
    names = [name for name in ("scales", "max_side") if isinstance(settings.get(name), list)]
    return settings | {name: tuple(settings[name]) for name in names}


def _classifier_from(header: Header, arrays: Entry, codebooks: list[Codebook]) -> CodebookEnsemble:
    """The fitted `CodebookEnsemble` of a file. Parts that disagree raise `ValueError`."""
    model = CodebookEnsemble(**_with_tuples(header["settings"]))
    model.classes_, model.multilabel_ = np.array(header["classes"]), header["multilabel"]
    model.n_images_, model.validation_score_ = header["n_images"], header["validation_score"]
    model.has_one_numbering_ = header["has_one_numbering"]
    model.codebooks_, model.encoding_ = codebooks, header["encoding"]
    model.detectors_ = [
        as_detectors(_under(f"svm{member}/", arrays), model.kernel)
        for member in range(len(codebooks))
    ]
    model.thresholds_, model.member_thresholds_ = arrays["thresholds"], arrays["member_thresholds"]
    model.seen_ = Seen.from_arrays(header["seen_by"], _under("training_", arrays))
    balance, familiarity = _under("balance/", arrays), _under("familiarity/", arrays)
    model.balance_ = Balance(**balance) if balance else None
    model.familiarity_ = Familiarity(**familiarity) if familiarity else None
    if not model.predict_proba([]).shape[1:] == model.classes_.shape == model.thresholds_.shape:
        raise ValueError("its parts do not fit together")
    return model
