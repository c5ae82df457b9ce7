"""Calls the function at which a shader from outside the library begins."""

from collections import defaultdict
from collections.abc import Sequence

from ..ir.errors import ShaderError, SourcePosition
from ..ir.values import F32, Value
from ..syntax import tree
from .expressions import ExpressionLowering, unknown
from .items import PICTURE, Aggregate, Evaluated, describe, parts_of, refilled, values_of
from .modules import ModuleInstance

# Why an argument that some shaders get is missing.
_ABSENCES = {
    "phase": "phase is only there in a job with `loop = true`",
    "picture": "only an op has an input; a fill needs `picture` in its params",
}


def enter(
    instance: ModuleInstance, file: str, name: str, args: Sequence[Evaluated], names: Sequence[str]
) -> Evaluated:
    """With `names` for `args`, it takes those that it wants. A repeated name makes an array."""
    function = instance.module.definitions.get(name)
    if not isinstance(function, tree.FunctionDefinition):
        raise ShaderError(f"there is no fn {name}", SourcePosition(file, 1, 1))
    if names:
        offered = defaultdict(list)
        for key, arg in zip(names, args, strict=True):
            offered[key].append(arg)
        args = [_bound(instance, parameter, offered) for parameter in function.parameters]
    result = instance.call(tree.Identifier(function.at, function.name), (), args)
    if result is None or describe(result) != "vec4<f32>":
        raise ShaderError(f"{function.name} must return a vec4f", function.at)
    return result


def _bound(
    instance: ModuleInstance, parameter: tree.Declaration, offered: dict[str, list[Evaluated]]
) -> Evaluated:
    name = parameter.name
    if name not in offered:
        problem = f"{unknown('argument', name, offered).message} (add it to the job's params)"
        raise ShaderError(_ABSENCES.get(name, problem), parameter.at)
    model = ExpressionLowering(instance).initial_value(parameter)
    return converted_argument(instance, parameter, model, offered[name])


def converted_argument(
    instance: ModuleInstance,
    parameter: tree.Declaration,
    model: Evaluated,
    items: Sequence[Evaluated],
) -> Evaluated:
    """In the type of `model`: a job does not say whether 3 is an f32 or an i32."""
    name = parameter.name
    given, wanted = [value for item in items for value in values_of(item)], values_of(model)
    are_pictures = _has_picture(items[0])
    # A colour always arrives with its alpha.
    drops_alpha = len(given) == 4 and len(parts_of(model, "vec")) == 3
    if (len(given) != len(wanted) and not drops_alpha) or are_pictures != _has_picture(model):
        noun = ("picture" if are_pictures else "number") + ("" if len(given) == 1 else "s")
        raise ShaderError(
            f"{name} is declared {describe(model)} but is given {len(given)} {noun}", parameter.at
        )

    def converted(value: Value, to: Value) -> Value:
        if value.type is F32 and to.type is not F32:
            value = instance.state.b.emit("round", value)
        return instance.ops.convert(value, to.type)

    return refilled(model, map(converted, given, wanted))


def _has_picture(item: Evaluated) -> bool:
    if not isinstance(item, Aggregate):
        return False
    return item.kind == PICTURE or any(map(_has_picture, item.parts))
