"""The syntax tree that both grammars produce."""

from collections.abc import MutableMapping
from dataclasses import field

from ..ir.errors import SourcePosition
from ..ir.values import ScalarType
from ..records import record


@record
class SyntaxNode:
    """Any part of a shader's text, with where it starts."""

    at: SourcePosition


@record
class LiteralExpression(SyntaxNode):
    """A number, `true` or `false`."""

    value: int | float | bool
    type: ScalarType | None  # None: abstract, takes the type of what it meets


@record
class Identifier(SyntaxNode):
    """A variable, function or type; `template` is what stands in its angle brackets."""

    name: str
    template: tuple["Expression", ...] = ()


@record
class UnaryExpression(SyntaxNode):
    """An operator before its operand."""

    op: str
    operand: "Expression"


@record
class BinaryExpression(SyntaxNode):
    """An operator between two operands."""

    op: str
    left: "Expression"
    right: "Expression"


@record
class CallExpression(SyntaxNode):
    """A call to a function, or to a type as its constructor."""

    callee: Identifier
    args: tuple["Expression", ...]


@record
class IndexExpression(SyntaxNode):
    """`base[index]`."""

    base: "Expression"
    index: "Expression"


@record
class MemberExpression(SyntaxNode):
    """`base.name`: a struct's field, or a vector's swizzle."""

    base: "Expression"
    name: str


@record
class ConditionalExpression(SyntaxNode):
    """GLSL's `condition ? then : otherwise`."""

    condition: "Expression"
    then: "Expression"
    otherwise: "Expression"


@record
class SequenceExpression(SyntaxNode):
    """GLSL's `first, second`."""

    first: "Expression"
    second: "Expression"


@record
class AssigningExpression(SyntaxNode):
    """In GLSL an assignment has a value: the target's new one, or for `i++` its old one."""

    assignment: "Assignment"
    gives_old_value: bool = False


Expression = (
    LiteralExpression
    | Identifier
    | UnaryExpression
    | BinaryExpression
    | CallExpression
    | IndexExpression
    | MemberExpression
    | ConditionalExpression
    | SequenceExpression
    | AssigningExpression
)


@record
class Declaration(SyntaxNode):
    """A variable, constant, parameter or struct field."""

    name: str
    type: Identifier | None
    value: Expression | None = None
    keyword: str = "let"  # or var, or const
    qualifier: str = ""  # in GLSL: uniform, varying, in, out or inout


@record
class Assignment(SyntaxNode):
    """`target = value`, or with an operator, as in `target += value`."""

    target: Expression
    op: str  # empty for plain assignment
    value: Expression


@record
class ExpressionStatement(SyntaxNode):
    """An expression that is evaluated only for its effects."""

    value: Expression


@record
class Scope(SyntaxNode):
    """Statements in braces. The names that they declare end with it."""

    body: tuple["Statement", ...]


@record
class IfStatement(SyntaxNode):
    """An `if`. Without an `else`, `otherwise` is empty."""

    condition: Expression
    then: Scope
    otherwise: Scope


@record
class LoopStatement(SyntaxNode):
    """Any loop. `continuing` runs after the body, in its scope, even after a `continue`."""

    condition: Expression | None
    body: tuple["Statement", ...]
    continuing: tuple["Statement", ...]


@record
class SwitchCase(SyntaxNode):
    """One clause of a `switch`."""

    selectors: tuple[Expression | None, ...]  # None is `default`
    body: Scope


@record
class SwitchStatement(SyntaxNode):
    """A `switch`, which has exactly one default."""

    subject: Expression
    cases: tuple[SwitchCase, ...]


@record
class JumpStatement(SyntaxNode):
    """A statement that leaves a loop's body, a switch or a function."""

    kind: str  # break, continue, return or discard
    value: Expression | None = None


Statement = (
    Declaration
    | Assignment
    | ExpressionStatement
    | Scope
    | IfStatement
    | LoopStatement
    | SwitchStatement
    | JumpStatement
)


@record
class FunctionDefinition(SyntaxNode):
    """A function, with its parameters and its body."""

    name: str
    parameters: tuple[Declaration, ...]
    returns: Identifier | None
    body: Scope


@record
class Overloads(SyntaxNode):
    """All the GLSL functions of one name."""

    name: str
    functions: tuple[FunctionDefinition, ...]


@record
class StructDefinition(SyntaxNode):
    """A struct type, with its fields."""

    name: str
    fields: tuple[Declaration, ...]


@record
class AliasDefinition(SyntaxNode):
    """Another name for a type."""

    name: str
    type: Identifier


Definition = FunctionDefinition | Overloads | StructDefinition | AliasDefinition | Declaration


@record(eq=False)
class ShaderModule:
    """What a file, or the whole library, defines, by name."""

    language: str
    definitions: MutableMapping[str, Definition] = field(default_factory=dict)

    def variables(self) -> list[Declaration]:
        declarations = (each for each in self.definitions.values() if isinstance(each, Declaration))
        return [each for each in declarations if each.keyword == "var"]
