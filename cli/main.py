"""The `tensor-render` command. Commands import what is heavy only when they run."""

from typing import Annotated

import typer

from . import cache, devices, init, plan, presets, run

app = typer.Typer(
    help="Render TOML jobs to colour-managed EXR and PNG, on CUDA, wgpu or the CPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run.run, plan.plan, devices.devices, presets.presets, init.init, cache.cache):
    app.command()(command)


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
) -> None:
    pass


def main() -> None:
    app(prog_name="tensor-render")
