from typing import Annotated

from typer import Option

from .display import write_data


def schema(
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = "-",
) -> None:
    """Print the JSON Schema of a job, for editors and linters."""
    from ..pipeline.reference.json_schema import schema_text

    write_data(output or "-", schema_text().encode(), "the schema")
