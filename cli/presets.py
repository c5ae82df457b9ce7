from . import flags
from .display import print_json, print_table


def presets(as_json: flags.Json = False) -> None:
    """List the built-in presets. With --json, their keys too."""
    from ..pipeline.language.presets import list_presets

    found = list_presets()
    if as_json:
        print_json(found)
    else:
        rows = ((preset["name"], preset["for"], preset["description"]) for preset in found)
        print_table(("preset", "for", "what it is"), rows)
