"""`bowlab evaluate`: a saved model on labelled images, as a result folder."""

from argparse import Namespace

from bowlab.commands.folder import load_folder
from bowlab.commands.predict import load_model
from bowlab.experiments import explore
from bowlab.models.evaluation import evaluate
from bowlab.study import Study, title


def main(options: Namespace) -> int:
    model = load_model(options)
    study = Study("evaluate", model=options.model, folder=options.folder, out=options.out)
    dataset = load_folder(options, skip_unreadable=options.skip_unreadable, allow_unlabelled=True)
    images = "images"
    if dataset.is_test is not None and dataset.is_test.any():
        dataset, images = dataset.subset(dataset.is_test), "images of its test split"
    found = evaluate(model, dataset)
    summary = f"{title(dataset.name)}, {len(dataset):,} {images}: {found}."
    study.note(fingerprint=dataset.fingerprint(), measures=found.measures().to_dict("index"))
    study.table("by_class", explore.table(found.by_class()), summary)
    study.keep("by_class", found.by_class())
    study.keep("confusion", found.confusion())
    study.figure("confusion", explore.confusion(found.confusion()), summary)
    study.finish(found.by_image())
    return 0
