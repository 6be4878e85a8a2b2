"""The text of `bowlab check`, for notebooks."""

from bowlab.models.soundness import summarise as summarise
