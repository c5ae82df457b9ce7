"""The syntax tree that both grammars produce."""

from dataclasses import dataclass, field

from ..ir.errors import Position
from ..ir.values import Type


@dataclass(frozen=True)
class Syntax:
    at: Position


@dataclass(frozen=True)
class Literal(Syntax):
    value: int | float | bool
    type: Type | None  # None: abstract, takes the type of what it meets


@dataclass(frozen=True)
class Name(Syntax):
    """A variable, function or type; `template` is what stands in its angle brackets."""

    name: str
    template: tuple["Expression", ...] = ()


@dataclass(frozen=True)
class Unary(Syntax):
    op: str
    operand: "Expression"


@dataclass(frozen=True)
class Binary(Syntax):
    op: str
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True)
class Call(Syntax):
    callee: Name
    args: tuple["Expression", ...]


@dataclass(frozen=True)
class Index(Syntax):
    base: "Expression"
    index: "Expression"


@dataclass(frozen=True)
class Member(Syntax):
    base: "Expression"
    name: str


Expression = Literal | Name | Unary | Binary | Call | Index | Member


@dataclass(frozen=True)
class Declare(Syntax):
    """A variable, constant, parameter or struct field."""

    name: str
    type: Name | None
    value: Expression | None = None
    keyword: str = "let"  # or var, or const


@dataclass(frozen=True)
class Assign(Syntax):
    target: Expression
    op: str  # empty for plain assignment
    value: Expression


@dataclass(frozen=True)
class Evaluate(Syntax):
    value: Expression


@dataclass(frozen=True)
class Scope(Syntax):
    body: tuple["Statement", ...]


@dataclass(frozen=True)
class If(Syntax):
    condition: Expression
    then: Scope
    otherwise: Scope


@dataclass(frozen=True)
class Repeat(Syntax):
    """Any loop. `continuing` runs after the body, in its scope, even after a `continue`."""

    condition: Expression | None
    body: tuple["Statement", ...]
    continuing: tuple["Statement", ...]


@dataclass(frozen=True)
class Case(Syntax):
    selectors: tuple[Expression | None, ...]  # None is `default`
    body: Scope


@dataclass(frozen=True)
class Switch(Syntax):
    subject: Expression
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Jump(Syntax):
    kind: str  # break, continue or return
    value: Expression | None = None


Statement = Declare | Assign | Evaluate | Scope | If | Repeat | Switch | Jump


@dataclass(frozen=True)
class Function(Syntax):
    name: str
    parameters: tuple[Declare, ...]
    returns: Name | None
    body: Scope


@dataclass(frozen=True)
class Struct(Syntax):
    name: str
    fields: tuple[Declare, ...]


@dataclass(frozen=True)
class Alias(Syntax):
    name: str
    type: Name


Definition = Function | Struct | Alias | Declare


@dataclass(frozen=True, eq=False)
class Module:
    language: str
    definitions: dict[str, Definition] = field(default_factory=dict)
