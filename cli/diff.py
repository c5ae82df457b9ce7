from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from ..pipeline.base.escapes import escaped
from . import flags
from .display import print_json_list, print_text
from .streams import say

if TYPE_CHECKING:
    from ..pipeline.shell.differences import ComparedPair


def diff(
    a: Annotated[str, Argument(metavar="A", help="A file or a sequence.")],
    b: Annotated[str, Argument(metavar="B", help="Another; or a movie, for a sequence.")],
    tolerance: flags.Tolerance = None,
    outliers: flags.Outliers = 0,
    ignore: flags.Ignore = None,
    frames: flags.Frames = None,
    quiet: flags.Quiet = False,
    as_json: flags.Json = False,
) -> None:
    """Compare the pixels and headers of two files or sequences. The code is 1 if they differ."""
    from ..pipeline.check.comparison import Leeway
    from ..pipeline.shell.differences import compare_paths

    pairs = compare_paths(a, b, Leeway(tolerance, outliers, ignore or ()), frames)
    counts = Counter[str]()

    def counted() -> Iterator["ComparedPair"]:
        for pair in pairs:
            counts["same" if pair.same else "different"] += 1
            yield pair

    if as_json:
        print_json_list(counted())
    else:
        for pair in counted():
            if not pair.same:
                head = f"{pair.a} and {pair.b} differ"
                print_text("\n  ".join(map(escaped, (head, *pair.differences))))
    if not quiet:
        say(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    if counts["different"]:
        raise typer.Exit(1)
