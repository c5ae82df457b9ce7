"""Names the fills and ops that keep a job from being a function of each pixel."""

from ..base.errors import JobError, Problem
from ..base.region import Region
from ..graph.nodes import PIXEL, Formula, Node, Patched, Remapped, Sampled, Stack, Stored
from ..graph.sources import Given
from ..graph.terms import Term, walk
from ..picture.credits import Credit, Credits
from ..run.flow import name_of
from ..scene.delivery import Delivery
from .patches import is_needless_patch


def is_array(term: Term) -> bool:
    return isinstance(term, Stored) and isinstance(term.source, Given)


def refuse_other_work(delivery: Delivery, canvas: Region, credits: Credits) -> None:
    """`credits` have seen the delivery being built."""
    if len(delivery.packed.parts) > 1 or delivery.layout.channels < 3:
        raise delivery.output.error(
            "channels", "compiled pixels are RGBA; shuffle others into those"
        )
    nodes = _nodes_of(delivery)
    arrays = list(filter(is_array, nodes))
    reasons = {credits.makers[node]: reason for node in nodes if (reason := _objection(node))}
    if len(arrays) > 1:
        reason = 'is a second array; make one a [picture.NAME], and use "@NAME" twice'
        reasons[credits.makers[arrays[0]]] = reason
    if not reasons and delivery.node.window != canvas:
        makers = {credits.makers[node] for node in nodes if node.window == delivery.node.window}
        reasons[next(each for each in credits if each in makers)] = "changes the picture's size"
    if reasons:
        raise JobError(*(_problem(each, reasons[each]) for each in credits if each in reasons))
    if not arrays:
        message = 'it shows no array, and compiled code takes its pixels from fill = "array"'
        raise JobError(Problem(message, delivery.output.where))


def dependence_on_place(delivery: Delivery, credits: Credits, remedy: str) -> JobError:
    """For work that has turned out to depend on where a pixel is, or on the picture's size."""
    placed: list[Node] = [
        node
        for node in _nodes_of(delivery)
        if (isinstance(node, Patched) and not is_needless_patch(node))
        or (isinstance(node, Formula) and PIXEL in node.apply.leaves())
    ]
    placed += (
        sheet.node
        for node in _nodes_of(delivery)
        if isinstance(node, Stack)
        for sheet in node.sheets
        if not sheet.node.window.covers(node.window)
    )
    # Every shader is offered the place, whether or not it takes it.
    certain = [node for node in placed if not _has_shader(node)]
    makers = {credits.makers[node] for node in certain or placed}
    depends = "depends" if certain or len(makers) == 1 else "may depend"
    reason = f"{depends} on a pixel's place or the picture's size; {remedy}"
    problems = [_problem(each, reason) for each in credits if each in makers]
    return JobError(*problems or [Problem(f"it {reason}", delivery.output.where)])


def _nodes_of(delivery: Delivery) -> list[Node]:
    return [term for term in walk(delivery.node) if isinstance(term, Node)]


def _objection(node: Node) -> str | None:
    if isinstance(node, Stored) and not is_array(node):
        return 'brings pixels of its own, and compiled code has only those of fill = "array"'
    if isinstance(node, Formula) and any(isinstance(x, Sampled) for x in node.apply.leaves()):
        return "reads other pixels than its own"
    if isinstance(node, Remapped) and any(map(is_array, walk(node))):
        is_in_place = (node.offset, node.signs, node.swap) == ((0, 0), (1, 1), False)
        return None if is_in_place else "moves pixels"
    return None


def _has_shader(node: Node) -> bool:
    calls = (node.apply, *node.apply.args) if isinstance(node, Formula) else ()
    return any(getattr(each, "source", None) for each in calls)


def _problem(credit: Credit, reason: str) -> Problem:
    return Problem(f"{name_of(credit)} cannot be compiled: it {reason}", credit.table.where)
