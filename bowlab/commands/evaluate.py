"""`bowlab evaluate`: a saved model on labelled images, as a result folder."""

import io
import shlex
from argparse import Namespace
from contextlib import redirect_stdout

import pandas as pd

from bowlab.algorithms.turning import N_ANGLES
from bowlab.commands.folder import load_folder
from bowlab.commands.predict import load_model
from bowlab.core.parts import label
from bowlab.experiments import explore
from bowlab.models.choosing import recipe_of
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.evaluation import Evaluation, evaluate
from bowlab.study import Study, method_title, title


def main(options: Namespace) -> int:
    """Measure the model, print the measures, and save them as a result folder."""
    model = load_model(options)
    dataset = load_folder(options, skip_unreadable=options.skip_unreadable, allow_unlabelled=True)
    # The record holds names and no paths, because the folder is for sharing.
    study = Study("evaluate", model=options.model.name, folder=dataset.name, out=options.out)
    found = evaluate(model, dataset, only_test_split=True)
    has_test_split = dataset.is_test is not None and dataset.is_test.any()
    tested = "images of its test split" if has_test_split else "images"
    heading = f"{title(dataset.name)}, {len(found.dataset):,} {tested}"
    print(f"{heading}: " + "\n  ".join(found.measure_lines() + found.recall_lines()))

    _note_facts(study, model, found, tested)
    with redirect_stdout(io.StringIO()):  # a study would print each table and caption again
        summary = f"{heading}: {found}."
        study.table("by_class", explore.table(found.by_class()), summary)
        study.table("measures", _measures_table(found), f"{heading}. {_about(model)}")
        study.figure("confusion", explore.confusion(found.confusion()), summary)
    study.keep("by_class", found.by_class())
    study.keep("confusion", found.confusion())
    study.finish(found.by_image())
    print(f"To set this result for a paper, run: bowlab report {shlex.quote(str(options.out))}")
    return 0


def _note_facts(study: Study, model: CodebookEnsemble, found: Evaluation, tested: str) -> None:
    """Record what the report states: the measures, what qualifies them, and what made them."""
    study.note(
        fingerprint=found.dataset.fingerprint(),
        measures=found.measures().to_dict("index"),
        auc=found.auc,
        n_test=len(found.dataset),
        tested=tested,
        n_unfamiliar=None if found.unfamiliar is None else int(found.unfamiliar.sum()),
    )
    study.note(remarks=found.remarks, left_out=found.dataset.skipped)
    study.note(
        model={
            "recipe": recipe_of(model),
            "method": _method(model),
            "n_train": model.n_images_,
            "balanced": model.balance_ is not None,
            "max_side": model.max_side,
        }
    )


def _method(model: CodebookEnsemble) -> str:
    """The model's descriptor, words, encoding and SVMs, in one line for a caption."""
    parts = [method_title(model.codebooks_, model.encoding_, model)]
    if len(model.codebooks_) > 1:
        parts.append(f"{len(model.codebooks_)} codebooks, fused by the rule {label(model.rule)}")
    if model.pyramid:
        parts.append(f"a spatial pyramid of {model.pyramid + 1} levels")
    if model.any_orientation:
        parts.append(f"each training image at {N_ANGLES} angles")
    return "; ".join(parts) + "."


def _about(model: CodebookEnsemble) -> str:
    """The recipe, the training size and the method, as sentences for a caption."""
    sentences = []
    if recipe := recipe_of(model):
        sentences.append(f"The model follows the recipe {recipe}.")
    if model.n_images_ is not None:
        balance = (
            "" if model.balance_ is None else ", and each class counts equally in its decisions"
        )
        sentences.append(f"The model was trained on {model.n_images_:,} images{balance}.")
    return " ".join([*sentences, _method(model)])


def _measures_table(found: Evaluation) -> pd.DataFrame:
    """Each measure with its interval, and the AUC, as text for a paper."""
    rows = [
        (f"{name} (%)", f"{100 * estimate:.1f}", f"{100 * low:.1f} to {100 * high:.1f}")
        for name, estimate, low, high in found.measures().itertuples()
    ]
    if (auc := found.auc) is not None:
        rows.append(("AUC", f"{auc:.3f}", ""))
    return pd.DataFrame(rows, columns=["measure", "estimate", "95% interval"])
