"""The job that `convert` stands for."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base.errors import JobError, Problem, RenderError, Where
from ..images.movies.catalog import CONTAINERS
from ..job.output import ANIMATED
from ..language.overrides import override
from ..language.source import LISTS, load_table, toml_value
from ..language.variables import Untyped
from .paths import split_on_disk

# What a job's path would take for a field.
_MARKS = re.compile(r"[{}#%<]")


def conversion_job(source: str, target: str, ops: Sequence[str]) -> dict[str, Any]:
    """A name that has marks goes into a variable, whose text is never scanned for fields."""
    variables: dict[str, str] = {}

    def path(variable: str, name: str, rest: str) -> str:
        if not _MARKS.search(name):
            return name + rest
        variables[variable] = name
        return f"{{{variable}}}{rest}"

    name, rest = split_on_disk(source)
    layer = {"fill": "image", "path": path("source", name, rest)}
    stem = "" if rest else Path(name).stem
    # A new file that is named after the old one has the same marks, and they mean as little.
    is_named_after = _MARKS.search(stem) and Path(target).stem == stem
    pieces = (target, "") if is_named_after else split_on_disk(target)
    output: dict[str, Any] = {"path": path("target", *pieces)}
    if ops:
        output["ops"] = list(map(_op, ops))
    job: dict[str, Any] = {"vars": variables} if variables else {}
    if not rest and _takes_many_frames(*pieces) and _is_animated(Path(name)):
        # A job would show only its first picture.
        job["frames"], layer["name"] = "0-{animation.last}", "animation"
    return job | {"layer": [layer], "output": [output]}


def _takes_many_frames(name: str, rest: str) -> bool:
    extension = Path(name + rest).suffix.lower().removeprefix(".")
    return bool(_MARKS.search(rest)) or extension in (*CONTAINERS, *ANIMATED)


def _is_animated(path: Path) -> bool:
    if path.suffix.lower().removeprefix(".") not in (*ANIMATED, "png") or not path.is_file():
        return False
    from ..check.animations import is_animation

    try:
        return is_animation(path)
    except (OSError, RenderError):
        # The job tells what is wrong with it.
        return False


def _op(text: str) -> Any:
    if not text.lstrip().startswith("{"):
        return text
    if (table := toml_value(text)) is None:
        message = f'{text!r} is not a TOML table, such as {{ op = "blur", sigma = 2 }}'
        raise JobError(Problem(message, Where("--op")))
    return table


def job_text(job: Mapping[str, Any], overrides: Mapping[str, Any]) -> bytes:
    """The job as a file, with the changes of `--set` made."""
    import tomli_w

    raw = load_table(job, "job", Path())
    for key, value in overrides.items():
        override(raw, key, value, Path())
    texts = [tomli_w.dumps({key: _as_toml(raw[key]) for key in raw if key not in LISTS})]
    for key in LISTS:
        # The library would write a short list on one line, to which no table can be added.
        tables = (tomli_w.dumps({key: _as_toml(table)}) for table in raw[key])
        texts += (f"[[{key}]]\n" + text.removeprefix(f"[{key}]\n") for text in tables)
    try:
        return "\n".join(filter(None, texts)).encode()
    except UnicodeEncodeError:
        raise JobError("--print-job: a job file cannot hold a name that is not UTF-8") from None


def _as_toml(value: Any) -> Any:
    """The value of a flag is written as a number or a boolean, if it spells one.

    An attribute takes the type that it is written in, and from a flag that is text.
    """
    if isinstance(value, dict):
        return {key: item if key == "metadata" else _as_toml(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_toml, value))
    if isinstance(value, Untyped):
        spelled = toml_value(re.sub(r"^([-+]?)\.", r"\g<1>0.", value))
        return str(value) if spelled is None else spelled
    return value
