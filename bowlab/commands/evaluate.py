"""`bowlab evaluate`: a saved model on labelled images, as a result folder."""

from argparse import Namespace

from bowlab.commands.folder import load_folder
from bowlab.commands.predict import load_model
from bowlab.experiments import explore
from bowlab.models.evaluation import evaluate
from bowlab.reading.copies import group_copies
from bowlab.reading.left_out import Reason
from bowlab.study import Study, title


def main(options: Namespace) -> int:
    model = load_model(options)
    dataset = load_folder(options, skip_unreadable=options.skip_unreadable, allow_unlabelled=True)
    # Names and no paths, since the folder is for sharing.
    study = Study("evaluate", model=options.model.name, folder=dataset.name, out=options.out)
    dataset, images = group_copies(dataset), "images"
    if dataset.is_test is not None and dataset.is_test.any():
        seen = model.trained_on(dataset.paths, dataset.groups)[dataset.is_test]
        dataset, images = dataset.subset(dataset.is_test), "images of its test split"
        dataset = dataset.leaving_out(seen, Reason.SEEN)
    found = evaluate(model, dataset)
    summary = f"{title(dataset.name)}, {len(found.dataset):,} {images}: {found}."
    study.note(fingerprint=dataset.fingerprint(), measures=found.measures().to_dict("index"))
    study.note(remarks=found.remarks, left_out=found.dataset.skipped)
    study.table("by_class", explore.table(found.by_class()), summary)
    study.keep("by_class", found.by_class())
    study.keep("confusion", found.confusion())
    study.figure("confusion", explore.confusion(found.confusion()), summary)
    study.finish(found.by_image())
    return 0
