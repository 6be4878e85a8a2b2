"""Named settings for `CodebookEnsemble` and `bowlab train`. The `encodings` notebook ranks them."""

from typing import Any

Settings = dict[str, Any]  # keyword arguments of `CodebookEnsemble`

_ONE_LINEAR_SVM = {"n_members": 1, "n_points": 100_000, "kernel": "linear"}
_FINE_SIFT = {"step": 5, "scales": (1, 1.5, 2.2, 3.3), "root": True, "with_xy": True}

RECIPES: dict[str, Settings] = {
    "ensemble-paper": {"n_words": 512},  # the estimator's own defaults
    "dictionary-paper": {
        "n_members": 1,
        "n_words": 1000,
        "method": "random",
        "step": 6,
        "scales": (1.2,),
        "assignment": "soft",
        "pooling": "max",
        "kernel": "linear",
    },
    "vlad": {
        **_ONE_LINEAR_SVM,
        **_FINE_SIFT,
        "n_words": 256,
        "assignment": "vlad",
        "n_components": 100,
        "whiten": True,
    },
    "fisher": {
        **_ONE_LINEAR_SVM,
        **_FINE_SIFT,
        "n_words": 128,
        "method": "gmm",
        "assignment": "fisher",
        "n_components": 80,
        "pyramid": 1,
    },
    "multiscale": {
        **_ONE_LINEAR_SVM,
        "descriptor": "multiscale",
        "n_words": 512,
        "assignment": "vlad",
        "n_components": 100,
        "whiten": True,
        "with_xy": True,
        "in_bytes": True,
    },
    # VLAD on one word is the patches' mean, centred. More words did worse in validation.
    "dinov2": {
        **_ONE_LINEAR_SVM,
        "descriptor": "dinov2",
        "n_words": 1,
        "n_points": 25_000,
        "assignment": "vlad",
    },
}
