"""What the notebooks share: the run's record, verdicts, tables, figures and pictures."""

from bowlab.study import claims, figures, pictures, tables
from bowlab.study.controls import interact
from bowlab.study.record import Study
from bowlab.study.soundness import summarise

__all__ = ["Study", "claims", "figures", "interact", "pictures", "summarise", "tables"]
