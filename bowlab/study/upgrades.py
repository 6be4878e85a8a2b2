"""Bringing the records and tables of older result folders to today's format, as they are read."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

# In version 1, the figure NAME was drawn by NAME.figure, except for these. Tables were alike.
_IRREGULAR_MAKERS = {
    "accuracy_and_time": "encodings.time_figure",
    "best_recipe": "encodings.best_table",
    "class_f1": "explore.table",
    "confusion": "explore.confusion",
    "coverage_and_loss": "dictionary_transfer.coverage_figure",
    "ensemble_controls": "codebook_diversity.controls_figure",
    "training_cost": "codebook_diversity.cost_table",
    "word_plane": "dictionary_transfer.plane_figure",
}
_VERDICT_COLUMNS_SINCE_3 = {
    "p_holm": np.nan,
    "bound": np.nan,
    "excludes_published": np.nan,
    "above": np.nan,
    "below": np.nan,
    "primary": False,
    "note": "",
    "same_data": None,
    "differences": "[]",
}
_VERDICT_COLUMNS_SINCE_4 = {"over_images": False, "resamples": "", "variance": ""}


def makers_of_version_1(folder: Path, notebook: str, keys: list[str]) -> dict[str, str]:
    """Work out the `made_by` that version 1 did not record.

    Parameters
    ----------
    folder : Path
        The result folder. Its executed notebook shows whether it called our functions.
    notebook : str
        The name of the Study.
    keys : list of str
        Its figures and tables, such as ``"figures/curve"``.
    """
    executed = next(folder.glob("*.ipynb"), None)
    makers = {}
    for key in keys:
        kind, _, name = key.partition("/")
        if key == "tables/verdicts":
            call, maker = f"claims.{notebook}(", f"{notebook}.verdicts"
        else:
            call = f"{kind}.{name}("
            maker = _IRREGULAR_MAKERS.get(name, f"{name}.{kind.removesuffix('s')}")
        if executed is None or call.encode() in executed.read_bytes():
            makers[key] = maker
    return makers


def upgraded_rows(rows: pd.DataFrame, version: int) -> pd.DataFrame:
    """Give `rows` of this `version` the column `baseline`, which `codebook_diversity` lacked.

    In version 1, an ensemble's name told what it was compared with.
    """
    if version > 1 or "baseline" in rows or not {"experiment", "ensemble"} <= set(rows):
        return rows
    kinds = rows.ensemble[rows.experiment == "diversity"].tolist()
    # The plain ensemble is the unchanged one, which the others are compared with.
    plain = "Random" if "Random" in kinds or not kinds else kinds[0]
    is_control_of_split = (rows.experiment == "control") & rows.ensemble.str.contains("Split")
    is_cost = rows.experiment == "cost"
    is_timed_ensemble = is_cost & rows.ensemble.isin([plain, "Split"])

    baseline = pd.Series(plain, rows.index).where(rows.ensemble != plain)
    baseline = baseline.mask(is_control_of_split, "Split")
    baseline = baseline.mask(is_cost)
    baseline = baseline.mask(is_timed_ensemble, "One large codebook")
    return rows.assign(baseline=baseline)


def upgraded_verdicts(verdicts: pd.DataFrame, version: int) -> pd.DataFrame:
    """Give `verdicts` of this `version` today's columns. Before 4, all were over runs alone."""
    if version < 3 and "quantity" in verdicts:
        verdicts = _with_columns(verdicts, _VERDICT_COLUMNS_SINCE_3)
        # A table had one unit, and a quantity's first words gave the exceptions.
        quantities = verdicts.quantity.astype(str)
        own_units = quantities.str.extract("^(rank correlation|correlation|ratio)")[0]
        verdicts = verdicts.assign(unit=own_units.fillna(verdicts.get("unit", "points")))
    return _with_columns(verdicts, _VERDICT_COLUMNS_SINCE_4)


def _with_columns(table: pd.DataFrame, defaults: Mapping[str, object]) -> pd.DataFrame:
    return table.assign(**{name: value for name, value in defaults.items() if name not in table})
