"""Lowers a user's shader only to learn which pictures it takes, and where it reads them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..ir.builder import Builder
from ..ir.errors import SourcePosition
from ..ir.program import Call, ShaderText
from ..ir.ranges import ANYTHING, Interval, Ranges
from ..ir.values import F32, I32, Block, ScalarType, Value, walk
from ..syntax import tree
from ..syntax.library import library, parsed
from .builtins import check_count
from .glsl.fragment import POSITION_MARKS
from .indexing import Indexer
from .intrinsics import half_conversions
from .items import PICTURE, Evaluated, as_type, from_numbers, scalar, values_of, vector
from .lower import MAX_OPERATIONS, room_to_recurse
from .modules import ImportedFunction, Lowering, ModuleInstance
from .outside import call_outside
from .provided import Provided
from .state import VariableState

# Parsing the rest of the library would slow the start of a run whose kernels are all cached.
_BUILT_IN_FILES = ("builtins.wgsl", "polynomials.wgsl")


class Offer(NamedTuple):
    """An argument that `main` may take."""

    name: str
    type: str  # f32, i32, u32 or Picture
    length: int = 1


# An offer's index, and the index of one of its numbers.
Component = tuple[int, int]


class Survey(NamedTuple):
    """What a shader does with its pictures."""

    ranges: Ranges
    # The offers whose pixels or size it may ask for.
    used: frozenset[int]
    # Those that GLSL reads only at `gl_FragCoord.xy / size`, and what stands for `size`.
    divisors: Mapping[int, frozenset[tuple[Component, Component]]]
    wants_mipmaps: bool


@lru_cache(64)
def signature(source: ShaderText) -> Mapping[str, bool]:
    """For each argument of `main`, whether it is the provided `Picture`, or an array of it."""
    with room_to_recurse([source.name]):
        module = parsed(source)
    main = module.definitions.get("main")
    parameters = main.parameters if isinstance(main, tree.FunctionDefinition) else ()
    return {parameter.name: _is_picture(module, parameter.type) for parameter in parameters}


def _is_picture(module: tree.ShaderModule, type: tree.Expression | None) -> bool:
    aliases = set()
    while isinstance(type, tree.Identifier):
        definition = module.definitions.get(type.name)
        if isinstance(definition, tree.AliasDefinition) and type.name not in aliases:
            aliases.add(type.name)
            type = definition.type
        elif definition is None and type.name == "array" and type.template:
            type = type.template[0]
        else:
            return definition is None and type.name == PICTURE
    return False


@lru_cache(64)
def survey(source: ShaderText, offers: tuple[Offer, ...]) -> Survey:
    """How the coordinates at which it reads its pictures follow from its arguments.

    An input is known by its offer's index and its component; a picture's are its size. A probe is
    known by its picture's index among the offers, and its function.
    """
    with room_to_recurse([source.name]):
        return _Surveyor().run(source, offers)


class _Surveyor:
    """Stands in for the functions whose results matter only by their range."""

    def __init__(self) -> None:
        self.b, self._used = _SurveyBuilder(MAX_OPERATIONS), set[int]()
        self.lowering = Lowering(VariableState(self.b), _RangeIndexer(self.b), native_logs=True)
        conversions = half_conversions(self.b)
        self.lowering.library = ModuleInstance(self.lowering, library(_BUILT_IN_FILES), conversions)

    def run(self, source: ShaderText, offers: Sequence[Offer]) -> Survey:
        provided = Provided(self.lowering, self._provide)
        imports: dict[str, ImportedFunction]
        imports = {name: partial(self._wave, source, name) for name in ("sin", "cos")}
        imports["source"] = lambda _: self._any_color()
        args = [
            provided.handle(index) if offer.type == PICTURE else self._input(index, offer)
            for index, offer in enumerate(offers)
        ]
        call = Call("main", (), source, tuple(offer.name for offer in offers))
        call_outside(self.lowering, call, args, provided, imports, metered=False)
        divisors = _divisors(self.b.block)
        return Survey(Ranges(self.b.block), frozenset(self._used), divisors, provided.wants_mipmaps)

    def _input(self, index: int, offer: Offer) -> Evaluated:
        type = ScalarType(offer.type)
        parts = (self.b.emit("param", type=type, attr=(index, i)) for i in range(offer.length))
        return from_numbers(tuple(parts))

    def _any_color(self) -> Evaluated:
        return vector(_within(self.b, F32, ANYTHING) for _ in range(4))

    def _provide(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        if name == "noise":
            return _within(self.b, F32, (0, 1))
        picture = args[0]
        assert isinstance(picture, int)
        self._used.add(picture)
        if name == "size_of":
            return self._input(picture, Offer("", "f32", 2))
        self.b.emit("probe", *values_of(args[1]), type=I32, attr=(picture, name))
        return self._any_color()

    def _wave(self, source: ShaderText, name: str, args: Sequence[Evaluated]) -> Evaluated:
        """Ranges cannot follow the bits of the library's polynomial, so only constants use it."""
        built_ins = self.lowering.library
        if source.language == "glsl":
            promoted = partial(as_type, self.b, type=F32, promote=True)
            args = [built_ins.ops.each(promoted, arg) for arg in args]
        if all(value.op == "const" for arg in args for value in values_of(arg)):
            result = built_ins.call(
                tree.Identifier(SourcePosition("library", 1, 1), name), (), args
            )
            assert result is not None
            return result
        check_count(name, args, 1)

        def of(angle: Evaluated) -> Evaluated:
            return self.b.emit(name, as_type(self.b, scalar(angle), F32), type=F32)

        return built_ins.ops.each(of, args[0])


def _divisors(block: Block) -> dict[int, frozenset[tuple[Component, Component]]]:
    found, read_elsewhere = defaultdict(set), set()
    for probe in walk(block):
        if isinstance(probe, Value) and probe.op == "probe":
            picture, function = probe.attr
            x, y = map(_divisor, probe.args, POSITION_MARKS)
            if function == "texture" and x and y:
                found[picture].add((x, y))
            else:
                read_elsewhere.add(picture)
    return {picture: frozenset(found[picture]) for picture in found.keys() - read_elsewhere}


def _divisor(coordinate: Value, mark: str) -> Component | None:
    match coordinate:
        case Value("div", _, (position, Value("param", _, _, (index, component)))):
            return (index, component) if position.attr == mark else None
    return None


class _RangeIndexer(Indexer):
    """An indexer for which an index that is not constant may choose any item."""

    def pick(self, choices: Sequence[Value], index: Value) -> Value:
        return self.b.emit("any", *choices, type=choices[0].type)


def _within(b: Builder, type: ScalarType, interval: Interval) -> Value:
    return b.emit("within", type=type, attr=interval)


class _SurveyBuilder(Builder):
    """A builder for the ops of `ranges.py` too, which it neither folds nor shares."""

    def emit(
        self, op: str, *args: Value, type: ScalarType | None = None, attr: Any = None
    ) -> Value:
        if op not in ("probe", "within", "any", "sin", "cos"):
            return super().emit(op, *args, type=type, attr=attr)
        assert type is not None
        self.count_operation()
        self.block.statements.append(value := Value(op, type, args, attr))
        return value
