"""Calls a shader from outside the library: a user's WGSL or GLSL, or OpenColorIO's."""

from collections.abc import Mapping, Sequence

from ..ir.program import Call
from ..ir.values import Value
from ..syntax.library import parsed
from .entry import enter
from .glsl.fragment import Fragment
from .glsl.module import GlslInstance, ShaderStage
from .items import Evaluated
from .modules import ImportedFunction, Lowering, ModuleInstance
from .provided import Provided


def call_outside(
    lowering: Lowering,
    call: Call,
    args: Sequence[Evaluated],
    provided: Provided,
    imports: Mapping[str, ImportedFunction],
    metered: bool,
) -> tuple[Evaluated, Value]:
    """Its result, and whether its loops kept within their limit. Only a user's are `metered`."""
    source = call.source
    assert source is not None
    if source.language == "wgsl":
        imports = {**provided.functions(), **imports}
        instance = ModuleInstance(lowering, parsed(source), imports, metered)
        return enter(instance, source.name, call.function, args, call.names), instance.has_fuel()
    if source.is_users:
        arguments = list(zip(call.names, args, strict=True))
        return Fragment(lowering, source, provided, arguments, imports).run(metered)
    transform = GlslInstance(lowering, parsed(source), imports, ShaderStage())
    result = transform.run(call.function, args)
    assert result is not None
    return result, transform.has_fuel()
