"""`python -m fullcond` is the `fullcond` command."""

import sys

from fullcond.cli import main

if __name__ == "__main__":
    sys.exit(main())
