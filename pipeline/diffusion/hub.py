"""Models on the Hugging Face hub."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path

from ...backends.errors import Unavailable
from ..base.environment import Environment
from .model import ModelListing
from .packages import require


@contextmanager
def _reaching(name: str, offline: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        if offline:
            raise Unavailable(
                f"{name} is not a folder, is not in the cache and has not been downloaded, "
                "and --offline is set"
            ) from None
        lines = [line for line in str(error).splitlines() if line.strip()]
        raise Unavailable(
            f"{name} is not a folder, and cannot be fetched from the Hugging Face hub: "
            f"{' '.join(lines[:2]) or type(error).__name__}"
        ) from None


def listing_of(
    name: str, revision: str | None, index: str, environment: Environment
) -> ModelListing:
    """`index` is the file by which a download of it is found offline."""
    require("huggingface_hub")
    import huggingface_hub

    if not environment.offline:
        try:
            with _reaching(name, False):
                info = huggingface_hub.model_info(name, revision=revision, timeout=20)
            commit, names = str(info.sha), {file.rfilename for file in info.siblings or ()}
            # Naming the branch once lets the hub's own cache resolve it offline.
            if index in names:
                fetch(name, revision, index, environment)
            return ModelListing(
                name, commit, names, lambda file: fetch(name, commit, file, environment)
            )
        except Unavailable:
            if not _downloaded(name, revision, index):
                raise
    with _reaching(name, True):
        if not (folder := _downloaded(name, revision, index)):
            raise FileNotFoundError
    return ModelListing(name, folder.name, files_in(folder), folder.joinpath)


def _downloaded(name: str, revision: str | None, index: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(name, index, revision=revision)
    return Path(path).parent if isinstance(path, str) else None


def files_in(folder: Path) -> set[str]:
    paths = (*folder.glob("*"), *folder.glob("*/*"))
    return {path.relative_to(folder).as_posix() for path in paths if path.is_file()}


def fetch(name: str, revision: str | None, file: str, environment: Environment) -> Path:
    """A download cannot be cancelled, so it runs on a thread that a signal can leave behind."""
    from huggingface_hub import hf_hub_download

    result: Future[str] = Future()

    def download() -> None:
        try:
            path = hf_hub_download(
                name, file, revision=revision, local_files_only=environment.offline
            )
            result.set_result(path)
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=download, daemon=True).start()
    while not wait([result], 0.1).done:
        environment.check_stop()
    with _reaching(name, environment.offline):
        return Path(result.result())
