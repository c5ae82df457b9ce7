from ..pipeline.base.escapes import escaped
from . import flags
from .display import print_json_list, print_text


def info(paths: flags.Paths, as_json: flags.Json = False) -> None:
    """Show the size, channels, space and metadata of files, and the frames of sequences."""
    from ..pipeline.shell.description import describe_paths

    descriptions = describe_paths(paths)
    if as_json:
        print_json_list(descriptions)
        return
    for description in descriptions:
        rows = (f"{key:<18} {value}" for key, value in description.rows())
        print_text("\n  ".join(map(escaped, (description.path, *rows))))
