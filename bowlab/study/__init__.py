"""What the notebooks share: the run's record, verdicts, tables and figures."""

from bowlab.study import claims, figures, tables
from bowlab.study.record import Study

__all__ = ["Study", "claims", "figures", "tables"]
