"""An Open Job Description template whose tasks are the shards of a run."""

import os
from collections.abc import Sequence
from typing import Any

from ..base.errors import JobError
from ..base.report import Observer, Recorder, Report
from ..images.settings import any_size
from ..language.stdin import was_read
from ..run.options import Options
from ..run.run import Run
from ..run.shared import Shared
from ..run.shots import Jobs, load_shots

# The specification's limit on the values of a task parameter.
_MOST_TASKS = 1024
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
    for argument in arguments:
        if "{{" in argument or not argument.isprintable():
            raise JobError(f"a template cannot hold {argument!r}; move it into the job file")
    count = min(max(1, -(-len(run.units) // chunk)), _MOST_TASKS)
    shard = f"{{{{Task.Param.Shard}}}}/{count}"
    action = {
        "command": "{{Param.Command}}",
        "args": ["--directory", "{{Param.Folder}}", "run", *arguments, "--shard", shard],
        "cancelation": {"mode": "NOTIFY_THEN_TERMINATE", "notifyPeriodInSeconds": 30},
    }
    return {
        "specificationVersion": "jobtemplate-2023-09",
        "name": name.replace("{", "").replace("}", "")[:128] or "tensor-render",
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
