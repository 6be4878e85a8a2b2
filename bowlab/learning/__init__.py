"""From bags to scores and decisions."""
