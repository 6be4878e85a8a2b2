from bowlab.reading.near_copies import with_runs_as_groups as group_copies  # noqa: F401
