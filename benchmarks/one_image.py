"""Why is Caltech-101 at one training image a class easier for us than in the dictionary paper?

With one image a class, the SVMs choose the nearest training bag, so the bags' lengths matter. Flat
backgrounds shorten a bag, and the paper does not say what it does with them. We try two readings.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import bowlab
from benchmarks.timing import row
from bowlab.study import plus_minus, published_values, repeats_by

SIZES = (1, 5, 30)
COLUMNS = ("bags", *(f"{size} a class" for size in SIZES))
N_WORDS, N_DICTIONARIES = 1000, 3
N_SPLITS = {1: 30, 5: 10, 30: 3}  # fewer training images make a split more of a lottery


class WithoutFlatPatches(bowlab.DenseSIFT):
    def describe(self, image):
        frames, descriptors = super().describe(image)
        has_edges = descriptors.any(axis=1)
        return frames[has_edges], descriptors[has_edges]


def variants() -> None:
    """Accuracy with own words, ± half a 95% interval over dictionaries, splits and test images."""
    dataset = bowlab.load_dataset("caltech101", group_near_copies=False)
    splits = [
        split for size in SIZES for split in bowlab.draw_splits(dataset, [size], N_SPLITS[size])
    ]
    tables = []
    for dictionary in range(N_DICTIONARIES):
        bags = _bags(dataset, dictionary)
        predictions = bowlab.classify_splits(list(bags.values()), dataset.y, splits)
        for name, predicted in zip(bags, predictions, strict=True):
            table = bowlab.accuracies(dataset, splits, predicted)
            tables.append(table.assign(bags=name, dictionary=dictionary))
    accuracy = repeats_by(pd.concat(tables), ["bags", "n_train"], "accuracy", ["dictionary", "run"])
    for name in bags:
        row(name, *(plus_minus(accuracy[name, size].interval) for size in SIZES))
    theirs = published_values("cross_dataset").query("target == source == 'caltech101'")
    row("published", *(f"{100 * theirs.set_index('n_train').accuracy[n]:.1f}" for n in SIZES))


def _bags(dataset: bowlab.Dataset, seed: int) -> dict[str, np.ndarray]:
    """Each variant's bags. All draw their words from one sample of descriptors."""
    sample = bowlab.sample_descriptors(dataset.paths, 3 * N_WORDS, max_side=None, random_state=seed)
    distinct = sample[np.sort(np.unique(sample, axis=0, return_index=True)[1])]
    ours = bowlab.Codebook(distinct[:N_WORDS], bowlab.DenseSIFT(), max_side=None)
    codebooks = {
        "ours: distinct words, and a flat patch is the zero vector": ours,
        "words may repeat, the zero word among them": replace(ours, words=sample[:N_WORDS]),
        "flat patches are left out of the words and the images": replace(
            ours, words=distinct[distinct.any(axis=1)][:N_WORDS], descriptor=WithoutFlatPatches()
        ),
    }
    encoded = bowlab.encode_images(dataset.paths, codebooks.values())
    unit_length = encoded[0] / np.linalg.norm(encoded[0], axis=1, keepdims=True)
    return dict(zip(codebooks, encoded, strict=True)) | {"ours, at unit length": unit_length}
