"""An Open Job Description template whose tasks are the shards of a run."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from ..base.errors import JobError
from ..base.escapes import escaped_json
from ..base.report import Observer, Recorder, Report
from ..images.settings import any_size
from ..language.stdin import was_read
from ..run.options import Options
from ..run.run import Run
from ..run.shared import Shared
from ..run.shots import Jobs, load_shots

# The specification's limit on the values of a task parameter.
_MOST_TASKS = 1024
_LONGEST_PARAMETER = 1024
# Control characters, bytes that are not UTF-8, and what YAML forbids.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_BRACES = re.compile(r"[{}]*(\{\{|\}\})[{}]*")
_BRACE_PARAMETERS = {"{": "LeftBrace", "}": "RightBrace"}
NO_STANDARD_INPUT = "a farm cannot read this command's standard input; name a file"


def job_template(
    jobs: Jobs, options: Options, name: str, arguments: Sequence[str], chunk: int
) -> dict[str, Any]:
    """`arguments` give the command `run` the same jobs and options, from the current folder."""
    if options.shard:
        raise JobError("--shard: the template's tasks are the shards; set --chunk instead")
    with any_size():
        shared = Shared(Recorder(Report(), Observer()))
        run = Run(load_shots(jobs, options), options, shared).check_shaders()
    if was_read():
        raise JobError(NO_STANDARD_INPUT)
    run.refuse_chains("a farm")
    for text in (*arguments, os.getcwd()):
        if found := _NOT_TEXT.search(text):
            raise JobError(f"a template cannot hold the character {found[0]}, in {text}")
    if len(os.getcwd()) > _LONGEST_PARAMETER:
        raise JobError(f"a template's folder may be {_LONGEST_PARAMETER} characters long")
    # The specification has no escape for double braces, but a parameter's value is never scanned.
    passed = [_BRACES.sub(_as_parameter, argument) for argument in arguments]
    braces = [
        {"name": name, "type": "STRING", "default": brace, "allowedValues": [brace]}
        for brace, name in _BRACE_PARAMETERS.items()
        if passed != list(arguments)
    ]
    count = min(max(1, -(-len(run.units) // chunk)), _MOST_TASKS)
    if all(shot.agenda.films for shot in run.checked.values()):
        # Each goes whole to one task, so any more would have nothing to do.
        count = min(count, len(run.shots))
    shard = f"{{{{Task.Param.Shard}}}}/{count}"
    action = {
        "command": "{{Param.Command}}",
        "args": ["--directory", "{{Param.Folder}}", "run", *passed, "--shard", shard],
        "cancelation": {"mode": "NOTIFY_THEN_TERMINATE", "notifyPeriodInSeconds": 30},
    }
    return {
        "specificationVersion": "jobtemplate-2023-09",
        "name": re.sub("[{}]", "", name)[:128] or "tensor-render",
        "parameterDefinitions": [
            {
                "name": "Folder",
                # A PATH cannot have an absolute default.
                "type": "STRING",
                "default": os.getcwd(),
                "description": "The folder that paths on the command line start from.",
            },
            {
                "name": "Command",
                "type": "STRING",
                "default": "tensor-render",
                "description": "The program, if it is not on the workers' PATH.",
            },
            *braces,
        ],
        "steps": [
            {
                "name": "Render",
                "parameterSpace": {
                    "taskParameterDefinitions": [
                        {"name": "Shard", "type": "INT", "range": f"1-{count}"}
                    ]
                },
                "script": {"actions": {"onRun": action}},
            }
        ],
    }


def _as_parameter(braces: re.Match[str]) -> str:
    return "".join("{{Param." + _BRACE_PARAMETERS[brace] + "}}" for brace in braces[0])


def template_bytes(template: dict[str, Any]) -> bytes:
    """JSON that is also YAML, which would take an emoji's two escapes for two characters."""
    return escaped_json(json.dumps(template, indent=2, ensure_ascii=False)).encode() + b"\n"
