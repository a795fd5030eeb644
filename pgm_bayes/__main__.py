"""`python -m pgm_bayes` is the `pgm-bayes` command."""

import sys

from pgm_bayes.cli import run

if __name__ == "__main__":
    sys.exit(run())
