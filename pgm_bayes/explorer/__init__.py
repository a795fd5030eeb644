"""The notebook explorer. Python holds the state and does all the work; the browser only shows it."""

from typing import TYPE_CHECKING, Any

from pgm_bayes.errors import check_number
from pgm_bayes.learning.scoring.options import CriterionLike
from pgm_bayes.model.evidence.labelled import Given
from pgm_bayes.runtime.extras import optional
from pgm_bayes.structures.record import Bins, LearningRecord

if TYPE_CHECKING:
    from pgm_bayes.explorer.widget import Explorer
    from pgm_bayes.plotting.appearance import Groups, Names

_USUAL_WIDTH = 720.0  # The picture's pixels in a laptop's notebook, beside the panel.
_USUAL_SHARE_OF_HEIGHT = (
    0.75  # What a laptop's window leaves of it. A larger one shows the same, larger.
)


def explore(
    source: Any,
    data: Any = None,
    *,
    given: Given = None,
    criterion: CriterionLike | None = None,
    ess: float | None = None,
    missing: str | None = None,
    numeric: str | None = None,
    bins: Bins | None = None,
    categorical: Any = None,
    continuous: Any = None,
    intervened: Any = None,
    height: int = 560,
    names: "Names" = None,
    groups: "Groups" = None,
) -> "Explorer":
    """Open a network in a notebook: click to set evidence, and with data, edit its arcs.

    This needs the ``notebook`` extra.

    Parameters
    ----------
    source : Network, fitted classifier, networkx.DiGraph or list of (parent, child)
        It is never changed. A mixture shows one member at a time, and takes no data.
    data : pandas.DataFrame, optional
        Rows to score edits on, and to fit the edited graph to. A graph with no nodes gets every
        column as one.
    given : dict, optional
        The evidence to start with.
    criterion, ess, missing, numeric, bins, categorical, continuous, intervened
        As in `score`, so the defaults are those that the graph was learned with. They need `data`.
        A network is fitted afresh if given `bins`, `categorical` or another `numeric`.
    height : int
        In pixels.
    names, groups : dict, optional
        The picture's display names and colours, as in `draw`. The panel keeps the nodes' own names.

    Returns
    -------
    anywidget.AnyWidget
        Its ``graph``, ``network``, ``evidence``, ``interventions`` and ``score`` are those on show;
        ``evidence`` and ``interventions`` can be set. ``save(path)`` writes the view as .svg, .png,
        .pdf or .graphml. ``model`` is the source with its edits, which `save` writes if given the widget.

    Examples
    --------
    >>> widget = pb.explore(pb.examples.asia(), given={"smoke": "yes"})
    >>> float(widget.network.query("lung", widget.evidence)["yes"].round(3))
    0.1
    >>> widget.save("asia.svg")
    """
    optional("anywidget", "notebook")
    from pgm_bayes.explorer.exploration import Exploration
    from pgm_bayes.explorer.widget import Explorer
    from pgm_bayes.plotting.appearance import Appearance
    from pgm_bayes.plotting.layout import Space

    check_number("height", height, 200)
    asked = LearningRecord(
        numeric,
        bins,
        categorical,
        missing=missing,
        criterion=criterion,
        ess=ess,
        continuous=continuous,
    )
    space = Space(_USUAL_WIDTH, _USUAL_SHARE_OF_HEIGHT * height)
    exploration = Exploration(source, data, asked, intervened, space)
    if given is not None:
        exploration.set_findings(given, {})
    nodes = [*exploration.state.graph, *getattr(source, "schema_", ())]
    return Explorer(exploration, int(height), Appearance.read(nodes, names, groups))
