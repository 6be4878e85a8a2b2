"""The notebook runner and the command line."""
