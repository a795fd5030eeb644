"""One class for each kind of conditional distribution. A new kind is one file, and one line here."""

from pgm_bayes.model.conditionals.base import Conditional
from pgm_bayes.model.conditionals.categorical import Categorical
from pgm_bayes.model.conditionals.gaussian import Gaussian
from pgm_bayes.model.conditionals.linear import LinearGaussian

# By `Column.kind`.
CONDITIONALS: dict[str, type[Conditional]] = {
    "categorical": Categorical,
    "bins": Categorical,
    "gaussian": Gaussian,
    "linear": LinearGaussian,
}
