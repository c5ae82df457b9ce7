from ..pipeline.base.escapes import escaped
from . import flags
from .display import print_json_list, print_table, print_text

_NUMBERS = ("min", "max", "mean", "nan", "infinite")


def stats(
    paths: flags.Paths,
    frames: flags.Frames = None,
    backend: flags.Backend = None,
    memory: flags.Memory = None,
    tile: flags.Tile = None,
    threads: flags.Threads = None,
    cache_dir: flags.CacheDir = None,
    as_json: flags.Json = False,
) -> None:
    """Show each channel's lowest, highest and mean value, and count its NaNs and infinities."""
    from ..pipeline.run.options import Options
    from ..pipeline.shell.statistics import measure_paths

    options = Options(
        frames=frames,
        backend=backend,
        memory=memory,
        tile=tile,
        threads=threads,
        cache_dir=cache_dir,
    )
    pictures = measure_paths(paths, options)
    if as_json:
        print_json_list(pictures)
        return
    for picture in pictures:
        frame = "" if picture.frame is None else f" (frame {picture.frame})"
        print_text(escaped(f"{picture.path}{frame}"))
        rows = (
            (name, *map(_shown, (found.min, found.max, found.mean)), found.nan, found.infinite)
            for name, found in picture.channels.items()
        )
        print_table(("channel", *_NUMBERS), rows, _NUMBERS)


def _shown(value: float | None) -> str:
    return "-" if value is None else f"{value:.6g}"
