"""A module per notebook: its claims, tables and figures, each a function of its results alone.

They are built on public names only, so one is a good start for an experiment of your own.
In place of one run's results, each function also takes several seeds' rows from `gather`.
"""
