"""The tables of `bowlab.experiments`, under the names that they were released with."""

from bowlab.experiments.class_count import table as class_count
from bowlab.experiments.codebook_diversity import cost_table as training_cost
from bowlab.experiments.codebook_diversity import table as codebook_diversity
from bowlab.experiments.cross_dataset import table as cross_dataset
from bowlab.experiments.dictionary_transfer import table as dictionary_transfer
from bowlab.experiments.encodings import best_table as best_recipe
from bowlab.experiments.encodings import table as encodings
from bowlab.experiments.ensemble_fusion import table as ensemble_fusion
from bowlab.experiments.explore import table as class_f1
from bowlab.experiments.score_correlation import table as score_correlation

__all__ = [
    "best_recipe",
    "class_count",
    "class_f1",
    "codebook_diversity",
    "cross_dataset",
    "dictionary_transfer",
    "encodings",
    "ensemble_fusion",
    "score_correlation",
    "training_cost",
]
