"""`python -m bowlab`."""

import sys

from bowlab.commands.cli import main

if __name__ == "__main__":
    sys.exit(main())
