"""`python -m glasskern`."""

import sys

from glasskern.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
