"""A module per notebook: its claims, tables and figures, each a function of its results alone.

They are built on public names only, so one is a good start for an experiment of your own.
Every function takes `results`, the table that its notebook saves, or several seeds' rows from
`gather`. A function that draws also takes a `Look`.
"""
