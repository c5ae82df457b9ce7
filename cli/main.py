"""The `tensor-render` command. Each subcommand is the function of its name, in its own module."""

import atexit
import contextlib
import importlib
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..pipeline.base.escapes import escaped
from .display import output_errors, print_text
from .exits import exit_codes
from .streams import prepare_streams

_COMMANDS = (
    *("run", "preview", "plan", "check", "export", "compile", "fit"),
    *("convert", "info", "stats", "diff"),
    *("benchmark", "devices", "presets", "ops", "schema", "init", "cache"),
)


class _Command(TyperCommand):
    """A command whose help, which is printed while parsing, may meet a full disk."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with exit_codes(), output_errors():
            return super().parse_args(ctx, args)
        # The reader has left.
        raise typer.Exit


class _LazyCommands(TyperGroup):
    """Imports and builds a command only when it is asked for, so that a small job starts sooner."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with exit_codes(), output_errors():
            return super().parse_args(ctx, args)
        raise typer.Exit

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # For a name that is not known, typer suggests the nearest of those that are built.
        wanted = [cmd_name] if cmd_name in _COMMANDS else _COMMANDS
        for name in wanted:
            if name not in self.commands:
                self.add_command(_build_command(name))
        return self.commands.get(cmd_name)


def _build_command(name: str) -> Any:
    function = getattr(importlib.import_module(f".{name}", __package__), name)
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command(cls=_Command)(exit_codes()(function))
    return typer.main.get_command(single)


app = typer.Typer(
    cls=_LazyCommands,
    help="Render TOML jobs to colour-managed EXR and PNG, on CUDA, wgpu or the CPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print_text(f"tensor-render {metadata.version('tensor-render')}")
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
        message = escaped(f"{directory}: {error.strerror}")
        raise typer.BadParameter(message, param_hint="-C") from None


def main() -> None:
    # Its threads take time to start, and nothing here gives them work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    prepare_streams()
    code = 1

    # Registered first, so that it runs after the libraries' own handlers.
    @atexit.register
    def leave() -> None:
        """Taking the interpreter and the drivers apart would be a fifth of a small job."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        os._exit(code)

    try:
        app(prog_name="tensor-render")
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else 1
        raise
