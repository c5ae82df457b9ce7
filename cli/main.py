"""The `tensor-render` command. Commands import what is heavy only when they run."""

import os
from pathlib import Path
from typing import Annotated

import typer

from . import cache, check, devices, export, init, plan, presets, run

app = typer.Typer(
    help="Render TOML jobs to colour-managed EXR and PNG, on CUDA, wgpu or the CPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (run, plan, check, export, devices, presets, init, cache):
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
    app(prog_name="tensor-render")
