"""The figures of `bowlab.experiments`, under the names that they were released with."""

from bowlab.experiments.class_count import figure as class_count
from bowlab.experiments.codebook_diversity import controls_figure as ensemble_controls
from bowlab.experiments.codebook_diversity import figure as codebook_diversity
from bowlab.experiments.cross_dataset import figure as cross_dataset
from bowlab.experiments.dictionary_transfer import coverage_figure as coverage_and_loss
from bowlab.experiments.dictionary_transfer import figure as dictionary_transfer
from bowlab.experiments.dictionary_transfer import plane_figure as word_plane
from bowlab.experiments.encodings import figure as encodings
from bowlab.experiments.encodings import time_figure as accuracy_and_time
from bowlab.experiments.ensemble_fusion import figure as ensemble_fusion
from bowlab.experiments.explore import confusion as confusion
from bowlab.experiments.score_correlation import figure as score_correlation

__all__ = [
    "accuracy_and_time",
    "class_count",
    "codebook_diversity",
    "confusion",
    "coverage_and_loss",
    "cross_dataset",
    "dictionary_transfer",
    "encodings",
    "ensemble_controls",
    "ensemble_fusion",
    "score_correlation",
    "word_plane",
]
