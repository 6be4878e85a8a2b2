"""`bowlab train`: a model file, and an honest estimate of how good the model is."""

from argparse import Namespace

from bowlab.commands.folder import load_folder
from bowlab.core.errors import InputError
from bowlab.core.files import put_in_place, scratch_beside
from bowlab.core.seeds import derive_seed
from bowlab.models.storage import is_saved_file, save
from bowlab.models.training import train_model
from bowlab.study.inputs import named_descriptor


def main(options: Namespace) -> int:
    """Train on the folder, and save the model. An earlier model file moves aside."""
    if options.out.exists() and not is_saved_file(options.out):
        raise InputError(f"{options.out} exists and is not a bowlab model. Choose another --out.")
    with scratch_beside(options.out) as trial:
        trial.touch()  # an unwritable folder should fail now, not after training
    descriptor = named_descriptor(options.descriptor) if options.descriptor else None
    dataset = load_folder(
        options,
        max_images=options.max_images,
        random_state=derive_seed(options.seed, "max_images"),
        skip_unreadable=options.skip_unreadable,
    )
    model = train_model(
        dataset,
        options.recipe,
        words=options.words,
        descriptor=descriptor,
        n_members=options.members,
        any_orientation=options.any_orientation,
        balanced=options.balance,
        max_side=options.max_side,
        keep_sizes=options.keep_sizes,
        random_state=options.seed,
        verbose=True,
    ).model
    with scratch_beside(options.out) as scratch:
        save(model, scratch)
        saved, earlier = put_in_place(scratch, options.out)
    if earlier:
        print(f"Moved the earlier {options.out} aside, to {earlier}")
    print(f"Saved {saved}, trained on {model.n_images_:,} images.")
    return 0
