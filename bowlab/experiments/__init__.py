"""A module per notebook: its claims, tables and figures, each a function of its results alone.

They import public names only, so a copy of one is a good start for an experiment of your own.
"""
