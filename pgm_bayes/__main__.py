"""`python -m pgm_bayes` is the `pgm-bayes` command."""

import sys

from pgm_bayes.cli import main

if __name__ == "__main__":
    sys.exit(main())
