"""What our HTML shares: the templates of whole pages, and a class for notebooks."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

# These classes keep a notebook from reading a name between dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"


def render_template(path: str, **values: object) -> str:
    """Fill a template, named by its path in the package. A value is escaped unless marked safe."""
    return _templates().get_template(path).render(values)


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2  # Most programs write no page.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pgm_bayes", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
