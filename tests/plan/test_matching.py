"""Two graphs share a template only if they have one form, down to what they use twice."""

import numpy as np
import pytest
from tensor_render.pipeline.base.region import Region
from tensor_render.pipeline.graph.nodes import Formula, Graph, Packed, Part, call, floats
from tensor_render.pipeline.graph.terms import digest_of
from tensor_render.pipeline.plan.bindings import Bindings
from tensor_render.shaders.compiler.ir.values import Layout

BOX = Region.of_size(4, 4)


def formula(function, *args):
    return Formula(BOX, False, "", call(function, *args))


def grey(level):
    return formula("grey", floats(level))


def graph(node):
    return Graph((Packed((Part(node, Layout("float32", 4)),)),))


def rebound(old, new):
    return Bindings.afresh(graph(old), ()).for_graph(graph(new))


def words(bindings):
    return [arguments.words.tolist() for arguments in bindings.arguments.values()]


def test_other_numbers_give_the_words_of_a_fresh_plan():
    still = grey(0.5)
    new = formula("sum", still, grey(0.75))
    bindings = rebound(formula("sum", still, grey(0.25)), new)
    assert words(bindings) == words(Bindings.afresh(graph(new), ()))
    assert np.float32(0.75).view(np.uint32) in words(bindings)[0]


@pytest.mark.parametrize(("old", "new"), [(1, 1.0), (1, True), (1, 2)])
def test_a_number_that_is_compiled_in_is_part_of_the_form(old, new):
    assert rebound(formula("grey", old), formula("grey", old))
    assert not rebound(formula("grey", old), formula("grey", new))


def test_what_is_used_twice_is_part_of_the_form():
    a, b, c = grey(0.1), grey(0.2), grey(0.3)
    assert rebound(formula("sum", a, a), formula("sum", b, b))
    assert not rebound(formula("sum", a, a), formula("sum", b, c))
    assert not rebound(formula("sum", a, a), formula("sum", a, b))
    assert not rebound(formula("sum", a, b), formula("sum", c, c))
    assert not rebound(formula("sum", a, b), formula("sum", a, a))


def test_a_term_cannot_change_under_a_part_that_stays():
    a = grey(0.1)
    stays = formula("unchanged", a)
    assert not rebound(formula("sum", stays, a), formula("sum", stays, grey(0.2)))


def test_a_digest_follows_the_contents_of_a_graph_of_any_depth():
    def deep(level):
        node = grey(level)
        for _ in range(5000):
            node = formula("unchanged", node)
        return digest_of(node)

    assert deep(0.5) == deep(0.5) != deep(0.25)
