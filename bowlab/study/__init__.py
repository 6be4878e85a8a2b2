"""What the notebooks share: the run's record, verdicts, tables, figures and pictures."""

from bowlab.study import claims, figures, pictures, tables
from bowlab.study.controls import interact
from bowlab.study.record import Study
from bowlab.study.report import Report
from bowlab.study.saved import gather
from bowlab.study.soundness import summarise
from bowlab.study.style import Look

__all__ = [
    "Look",
    "Report",
    "Study",
    "claims",
    "figures",
    "gather",
    "interact",
    "pictures",
    "summarise",
    "tables",
]
