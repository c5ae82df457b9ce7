import threading
from contextlib import closing
from typing import Annotated, cast

from typer import Option

from ..backends.errors import Unavailable
from . import flags
from .display import print_text
from .streams import say


@flags.with_job_flags
def preview(
    job: flags.JobFlags,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 is any free one.")
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Show a job in a browser, and follow each save. It writes no output."""
    import webbrowser
    from importlib.util import find_spec

    files = job.files_to_watch("preview")
    if not find_spec("tornado"):
        remedy = "in tensor-render's folder, run: pip install '.[preview]'"
        raise Unavailable(f"preview needs the package tornado; {remedy}")
    from ..pipeline.live.preview import Previewer
    from ..pipeline.live.rounds import rounds
    from ..pipeline.live.server import PreviewServer
    from ..pipeline.run.options import RunOptions
    from .progress import QuietProgress, say_changes

    with (
        closing(PreviewServer(port)) as server,
        Previewer(server, ", ".join(job.jobs), QuietProgress()) as previewer,
        closing(rounds(files)) as endless,
    ):
        print_text(server.address)
        say("Watching for changes. Ctrl-C stops.")
        if not no_browser:
            # With some browsers, this returns only when the user quits them.
            threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
        for current in endless:
            say_changes(current.changed)
            previewer.serve(current, job.sources(), lambda: cast(RunOptions, job.options()))
