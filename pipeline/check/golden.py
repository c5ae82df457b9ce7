"""A folder of golden files: checks a run against it, or brings it up to date."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import OpenImageIO as oiio

from ..base.errors import JobError, RenderError
from ..base.temporary import replacing, scratch_folder
from ..images.movies.catalog import CONTAINERS
from ..job.output import ANIMATED
from ..run.destinations import Destinations
from ..run.run import Run
from .comparison import Leeway, compare_files

Outcome = Literal["same", "different", "missing", "extra", "updated", "added", "removed"]
_DIFFERENCE = ".diff.png"


class Verdict(NamedTuple):
    """What `check` found for one file, or what `--update` did with it."""

    name: str  # within the golden folder
    outcome: Outcome
    details: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.outcome not in ("different", "missing", "extra")


class Golden:
    """The folder of goldens for one run."""

    def __init__(self, run: Run, folder: Path, diffs: Path | None) -> None:
        self._run, self._folder, self._root = run, folder, _common_folder(run)
        real = Path(os.path.realpath(folder))
        self._diffs = diffs or Path(os.path.relpath(real.with_name(f"{real.name or 'root'}-diff")))
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise JobError(f"--golden: {folder} is not a folder")
        if Path(os.path.realpath(self._diffs)).is_relative_to(real):
            raise JobError(f"--diffs: {self._diffs} must lie outside {folder}")
        run.refuse_chains("check")
        agendas = (shot.agenda for shot in run.checked.values())
        targets = (path for each in agendas for paths in each.targets.values() for path in paths)
        self._names = list(map(self._name, dict.fromkeys(targets)))
        for name in self._names:
            run.refuse_input(self._diffs / f"{name}{_DIFFERENCE}", "--diffs")
        goldens = {os.path.realpath(folder / name) for name in self._names}
        for flag, path in run.options.side_files.items():
            if os.path.realpath(path) in goldens:
                raise JobError(f"{flag}: {path} is one of the goldens")

    def check(self, leeway: Leeway) -> list[Verdict]:
        if not os.path.isdir(self._folder):
            raise JobError(f"--golden: {self._folder} does not exist; make it with --update")
        for name in self._names:
            self._run.refuse_input(self._diffs / name, "--diffs")
        with self._rendered() as files, _disk_errors(self._diffs):
            threads = next(iter(self._run.checked.values())).resources.threads
            pool = ThreadPoolExecutor(threads)
            try:
                verdicts = list(pool.map(partial(self._judge, leeway), files, files.values()))
            finally:
                pool.shutdown(cancel_futures=True)
            extra = ("the job does not write this file",)
            return verdicts + [Verdict(name, "extra", extra) for name in self._extras(files)]

    def _judge(self, leeway: Leeway, name: str, new: Path) -> Verdict:
        kept, picture = self._diffs / name, self._diffs / f"{name}{_DIFFERENCE}"
        self._forget(name)
        if not (golden := self._folder / name).exists():
            _put(new, kept)
            return Verdict(name, "missing", ("there is no such golden", f"the new file is {kept}"))
        differences, drawing = compare_files(golden, new, leeway)
        if not differences:
            return Verdict(name, "same")
        _put(new, kept)
        differences.append(f"the new file is {kept}")
        if drawing:
            drawing.save(picture)
            differences[-1] += f", and {picture} shows where it differs"
        return Verdict(name, "different", tuple(differences))

    def _forget(self, name: str) -> None:
        """An earlier check's picture would mislead."""
        with suppress(FileNotFoundError):
            (self._diffs / f"{name}{_DIFFERENCE}").unlink()

    def update(self) -> list[Verdict]:
        """A golden that would not change is left alone, so that version control sees no change."""
        for name in self._names:
            self._run.refuse_input(self._folder / name, "--golden")
        verdicts = []
        with self._rendered() as files, _disk_errors(self._folder):
            if fallbacks := self._run.recorder.report.fallbacks:
                raise RenderError(f"a fallback cannot become a golden: {fallbacks[0]}")
            if extras := self._extras(files):
                self._refuse_a_shared_folder(extras[0])
            for name in extras:
                self._run.refuse_input(self._diffs / "removed" / name, "--diffs")
            for name, new in files.items():
                self._forget(name)
                existed = (golden := self._folder / name).exists()
                if existed and not compare_files(golden, new, Leeway(0.0)).differences:
                    verdicts.append(Verdict(name, "same"))
                    continue
                _put(new, golden)
                verdicts.append(Verdict(name, "updated" if existed else "added"))
            for name in extras:
                _put(self._folder / name, kept := self._diffs / "removed" / name)
                (self._folder / name).unlink()
                verdicts.append(Verdict(name, "removed", (f"it is kept as {kept}",)))
        return verdicts

    def _refuse_a_shared_folder(self, extra: str) -> None:
        """With `--golden .`, say, the extras are other shots' plates and not stale goldens."""
        real = os.path.realpath(self._folder)
        inputs = (path for shot in self._run.checked.values() for path in shot.inputs.paths)
        uses = {os.getcwd(): "the current folder"} | dict.fromkeys(inputs, "a job's input")
        for path, use in uses.items():
            if Path(path).is_relative_to(real):
                raise JobError(
                    f"--golden: {self._folder} holds {use}, so pictures such as {extra} may not be "
                    "goldens to remove; give the goldens a folder of their own"
                )

    def _name(self, path: Path) -> str:
        absolute = Path(os.path.abspath(path))
        if not absolute.is_relative_to(self._root):
            raise JobError(f"{path} lies outside {self._root}, so it has no place among goldens")
        return absolute.relative_to(self._root).as_posix()

    @contextmanager
    def _rendered(self) -> Iterator[dict[str, Path]]:
        with scratch_folder() as scratch:
            run = self._run
            run.render_all(Destinations(lambda path: Path(scratch, self._name(path))))
            run.recorder.raise_failures()
            records = (r for r in run.recorder.report.outputs if r.status == "rendered")
            names = (self._name(Path(record.path)) for record in records)
            yield {name: Path(scratch, name) for name in names}

    def _extras(self, files: dict[str, Path]) -> list[str]:
        """Only pictures count, and only if the whole job was rendered."""
        options = self._run.options
        if options.frames or options.only or options.shard:
            return []
        formats = oiio.get_string_attribute("extension_list").split(";")
        suffixes = {f".{e}" for format in formats for e in format.partition(":")[2].split(",")}
        suffixes |= {f".{extension}" for extension in (*CONTAINERS, *ANIMATED)}
        found = (path.relative_to(self._folder) for path in self._folder.rglob("*"))
        return sorted(
            path.as_posix()
            for path in found
            if path.suffix.lower() in (*suffixes, ".npy") and path.as_posix() not in files
            if not any(part.startswith(".") for part in path.parts)
            if (self._folder / path).is_file()
            if not self._run.reads(self._folder / path)
        )


def _common_folder(run: Run) -> Path:
    """Of all the jobs' outputs, so that choosing some does not move their goldens."""
    folders = [
        os.path.abspath(render.output.path.fixed_folder())
        for job in run.jobs.values()
        for render in job.renders(job.clock.first, job.clock.timecode(job.clock.first))
    ]
    return Path(os.path.commonpath(folders))


def _put(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(target) as copy:
            shutil.copyfile(source, copy)
    except OSError as error:
        raise RenderError(f"cannot write {target}: {error.strerror}") from None


@contextmanager
def _disk_errors(path: Path) -> Iterator[None]:
    """`path` is named if the system names none."""
    try:
        yield
    except OSError as error:
        raise RenderError(f"cannot write {error.filename or path}: {error.strerror}") from None
