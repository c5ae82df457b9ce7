"""The `tensor-render` command. Commands import what is heavy only when they run."""

import atexit
import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from . import benchmark, cache, check, devices, export, init, plan, presets, quick, run

app = typer.Typer(
    help="Render TOML jobs to colour-managed EXR and PNG, on CUDA, wgpu or the CPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (run, plan, check, export, benchmark, devices, presets, init, cache):
    app.command()(getattr(module, module.__name__.rpartition(".")[2]))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"tensor-render {metadata.version('tensor-render')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    directory: Annotated[
        Path | None,
        typer.Option("--directory", "-C", metavar="DIR", help="Run as if started in this folder."),
    ] = None,
) -> None:
    try:
        if directory:
            os.chdir(directory)
    except OSError as error:
        raise typer.BadParameter(f"{directory}: {error.strerror}", param_hint="-C") from None


def main() -> None:
    # Its threads take time to start, and nothing here gives them work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    code = [1]
    try:
        is_run = sys.argv[1:2] == ["run"] and "_TENSOR_RENDER_COMPLETE" not in os.environ
        if is_run and (arguments := quick.parsed(run.run, sys.argv[2:])):
            # First, so that it comes after the libraries' own.
            atexit.register(_leave, code)
            run.run(**arguments)
            code[0] = 0
        else:
            app(prog_name="tensor-render")
    except typer.Exit as ending:
        code[0] = ending.exit_code
        sys.exit(ending.exit_code)


def _leave(code: list[int]) -> None:
    """Taking the interpreter and the drivers apart would be a fifth of a small job."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code[0])
