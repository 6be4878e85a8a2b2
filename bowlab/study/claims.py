"""The verdicts of `bowlab.experiments`, under the names that they were released with."""

from bowlab.experiments.class_count import verdicts as class_count
from bowlab.experiments.codebook_diversity import verdicts as codebook_diversity
from bowlab.experiments.cross_dataset import verdicts as cross_dataset
from bowlab.experiments.dictionary_transfer import verdicts as dictionary_transfer
from bowlab.experiments.encodings import verdicts as encodings
from bowlab.experiments.ensemble_fusion import verdicts as ensemble_fusion
from bowlab.experiments.score_correlation import verdicts as score_correlation

__all__ = [
    "class_count",
    "codebook_diversity",
    "cross_dataset",
    "dictionary_transfer",
    "encodings",
    "ensemble_fusion",
    "score_correlation",
]
