"""What experiments are made of: the run's record, claims, intervals, figures and the report.

Names load on first use, so that a command can check its parameters without waiting for them.
"""

import importlib
from typing import Any

_HOMES = {
    "controls": ["interact"],
    "judging": ["Claim", "judge"],
    "origins": ["recorded"],
    "panels": ["Panels", "claim_plot", "interval_plot"],
    "published": ["demo_verdict", "descriptor_title", "published_f1", "published_values", "title"],
    "record": ["Study"],
    "repeats": ["mean_table", "paired_differences", "plus_minus", "pool_seeds", "side_by_side"],
    "report": ["Report"],
    "saved": ["gather"],
    "showing": ["show", "show_published"],
    "soundness": ["summarise"],
    "statistics": ["Interval", "crossed_interval", "resampled_interval", "t_interval"],
    "style": ["Look", "save_figure", "styled"],
    "typesetting": ["save_table"],
}
_MODULES = ["claims", "figures", "pictures", "tables"]
__all__ = sorted(_MODULES + [name for names in _HOMES.values() for name in names])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"bowlab.study.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"bowlab.study.{home}"), name)
    raise AttributeError(f"module 'bowlab.study' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
