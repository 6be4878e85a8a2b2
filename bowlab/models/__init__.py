"""From bags to scores and decisions, and how good those are."""
