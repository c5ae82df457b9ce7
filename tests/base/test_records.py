"""A record behaves as the frozen dataclass with the same fields does."""

import pickle
from dataclasses import dataclass, field, replace

import pytest
from tensor_render.shaders.compiler.records import record

NAN = float("nan")


def outcomes(define, **options):
    class Pair:
        first: float
        second: tuple = ()
        note: str = field(default="", compare=False, repr=False)

    class Single:
        first: float

    class Nothing:
        pass

    Pair, Single, Nothing = (define(**options)(each) for each in (Pair, Single, Nothing))
    Child = define(**options)(type("Child", (Pair,), {}))
    values = [Pair(1), Pair(1.0, note="a"), Pair(1, (2,)), Child(1), replace(Pair(5), first=1)]
    values += [Single(NAN), Single(NAN), Single(1), Nothing(), Nothing(), (1, ())]
    return [[a == b for a in values] for b in values], len(set(values)), list(map(repr, values))


@pytest.mark.parametrize("eq", [True, False])
def test_equality_hashes_and_text(eq):
    assert outcomes(record, eq=eq) == outcomes(dataclass, eq=eq, frozen=True)


@record
class Named:
    name: str

    def __eq__(self, other):
        return self.name.lower() == other.name.lower()


def test_a_method_of_its_own_is_kept_and_it_can_be_pickled():
    assert pickle.loads(pickle.dumps(Named("a"))) == Named("A")
