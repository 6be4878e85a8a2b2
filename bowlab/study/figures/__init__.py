"""Figures. Each takes a table of results and, if you like, a `Look`, and returns a `Figure`."""

from bowlab.study.figures.matrices import confusion, dictionary_transfer, score_correlation
from bowlab.study.figures.papers import class_count, cross_dataset, ensemble_fusion
from bowlab.study.figures.questions import (
    accuracy_and_time,
    codebook_diversity,
    coverage_and_loss,
    encodings,
    ensemble_controls,
    word_plane,
)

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
