"""`bowlab index`: make a folder's index, or bring it up to date."""

from argparse import Namespace

from bowlab.codebooks.codebook import Codebook, words_key
from bowlab.core.errors import InputError
from bowlab.core.files import scratch_beside
from bowlab.descriptors.protocol import Descriptor
from bowlab.models.index import Index, followed
from bowlab.models.storage import load
from bowlab.reading.unlabelled import images_in, readable
from bowlab.study.inputs import named_descriptor


def main(options: Namespace) -> int:
    """Create or update the index of the folder in `options`, save it, and return the exit code."""
    if not options.folder.is_dir():
        raise InputError(f"{options.folder} is not a folder.")
    with scratch_beside(followed(options.out)) as trial:  # which also clears what a killed run left
        trial.touch()  # an unwritable folder should fail now, not after the work
    descriptor = options.descriptor and named_descriptor(options.descriptor)
    if not options.out.exists():
        index = Index(_codebook(options, descriptor))
    else:
        index = Index.load(options.out, descriptor=descriptor)
        asked = _codebook(options, descriptor) if options.words_from else index.codebook
        if words_key(asked) != words_key(index.codebook):
            way_out = "Leave out --words-from, or choose another --out"
            raise InputError(f"{options.out} has other words, and keeps them. {way_out}.")
    counts = index.update(options.folder, options.skip_unreadable)
    index.save(options.out)
    changes = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    print(f"Saved {options.out}, with {len(index.files):,} images: {changes}.")
    return 0


def _codebook(options: Namespace, descriptor: Descriptor | None) -> Codebook:
    """The index's codebook, from --words-from or else from the folder that is being indexed.

    It is learnt if that source is a folder, and loaded if it is a file. An ensemble gives its first
    member's codebook.
    """
    if (source := options.words_from or options.folder).is_dir():
        images = readable(images_in([source]), options.skip_unreadable)
        return Index.learn_codebook(images, descriptor)
    saved = load(source, descriptor=descriptor)
    return getattr(saved, "codebooks_", [getattr(saved, "codebook_", saved)])[0]
