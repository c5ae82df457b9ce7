"""Standard input and output, and the shell."""

import errno
import io
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tensor_render.backends.errors import OutOfMemory
from tensor_render.pipeline import api
from tensor_render.pipeline.base.temporary import Temporary
from tensor_render.pipeline.scene.scene import Scene

from ..support import command, command_line, random_picture, read_image, write_image
from .support import NOISE, invoke, needs_program, posix

JOB = """
frames = "1-12"
viewport.size = [66, 34]
layer = { fill = "noise", evolve = 2.0, opacity = 0.75 }
output.path = "out/##.exr"
"""
FROM_STDIN = 'layer = { fill = "image", path = "-" }'
# A quick machine would finish the job before its bars are due.
WITH_BARS_AT_ONCE = """
from tensor_render.cli import main, progress
progress._SECONDS_BEFORE_BARS = 0
main.main()
"""


@pytest.fixture(autouse=True)
def job(in_a_folder_of_its_own):
    Path("job.toml").write_text(JOB)


def sent(*flags):
    data = invoke("run", "job.toml", "--threads", 4, "--stdout", *flags).stdout_bytes
    assert not Path("out").exists()
    return data


def files(*settings):
    invoke("run", "job.toml", *(f"--set=output.{setting}" for setting in settings))
    return sorted(Path("out").iterdir())


@pytest.mark.parametrize("format", ["png", "exr"])
def test_frames_are_the_files_in_order(format):
    data = sent(format)
    assert data == b"".join(path.read_bytes() for path in files(f"path=out/##.{format}"))


@pytest.mark.parametrize(
    ("format", "depth", "channels"),
    [("rgb24", 8, "rgb"), ("rgba", 8, "rgba"), ("rgb48le", 16, "rgb")],
)
def test_raw_frames_hold_what_a_png_would(format, depth, channels):
    data = sent(format)
    pngs = files("path=out/##.png", f"depth={depth}", f"channels={channels}")
    assert data == b"".join(
        read_image(path)[0].astype(f"<u{depth // 8}").tobytes() for path in pngs
    )


@pytest.mark.parametrize(
    ("format", "input"),
    [("png", "-f image2pipe"), ("rgb24", "-f rawvideo -pixel_format rgb24 -video_size 66x34")],
)
def test_ffmpeg_counts_every_frame_and_sees_the_same_pixels(format, input):
    ffmpeg = [needs_program("ffmpeg"), "-v", "error"]
    flags = ["--stdout", format, "--set", "output.channels=rgb"]
    with subprocess.Popen(command_line("run", "job.toml", *flags), stdout=subprocess.PIPE) as ours:
        encode = [*ffmpeg, *input.split(), "-i", "-", "-c:v", "ffv1", "movie.mkv"]
        subprocess.run(encode, stdin=ours.stdout, check=True)
    count = "ffprobe -v error -count_frames -show_entries stream=nb_read_frames -of csv=p=0"
    assert int(subprocess.check_output([*count.split(), "movie.mkv"])) == 12
    decode = [*ffmpeg, "-i", "movie.mkv", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    assert ours.returncode == 0 and subprocess.check_output(decode) == sent("rgb24")


def test_order_holds_when_a_frame_must_wait_for_memory(monkeypatch):
    expected, real, refused = sent("rgb24"), Scene.build, []

    def build(self, frame, choose, **more):
        if frame == 3 and not refused:
            refused.append(time.sleep(0.1))
            raise OutOfMemory("not beside the others")
        return real(self, frame, choose, **more)

    monkeypatch.setattr(Scene, "build", build)
    assert sent("rgb24") == expected and refused


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files in memory")
@pytest.mark.parametrize("format", ["rgb48le", "png", "exr"])
def test_a_frame_waits_in_a_file_only_if_there_is_no_room_in_memory(format, monkeypatch):
    made, real, size = [], Temporary.__init__, "viewport.size=[700, 900]"

    def make(self, beside):
        made.append(beside.name)
        real(self, beside)

    monkeypatch.setattr(Temporary, "__init__", make)
    in_memory = sent(format, "--frames", 1, "--set", size)
    assert "frame" not in made
    assert sent(format, "--frames", 1, "--set", size, "--memory", "2MB") == in_memory
    assert "frame" in made


@pytest.mark.skipif(not hasattr(os, "splice"), reason="only Linux lends pages")
@pytest.mark.parametrize("lent", [0, 100, None])
def test_what_cannot_be_lent_to_a_pipe_is_copied(lent, monkeypatch):
    expected, real = sent("rgb24", "--frames", "1-2"), os.splice

    def splice(source, target, count):
        if lent and not os.lseek(source, 0, os.SEEK_CUR):
            return real(source, target, lent)
        raise OSError(errno.EINVAL, "this file system cannot")

    monkeypatch.delattr(os, "splice") if lent is None else monkeypatch.setattr(os, "splice", splice)
    ours, theirs = os.pipe()
    with open(ours, "rb") as reader:
        with open(theirs, "wb", buffering=0) as stream:
            api.render("job.toml", frames="1-2", stdout="rgb24", stream=stream)
        assert reader.read() == expected


def test_a_stream_that_takes_no_bytes_fails_the_run():
    with open("closed", "wb") as closed, open("closed", "rb") as for_reading:
        closed.close()
        for stream, cause in ((io.StringIO(), "str"), (closed, "closed"), (for_reading, "write$")):
            with pytest.raises(api.RenderError, match=f"cannot write to .*: .*{cause}"):
                api.render("job.toml", frames="1", stdout="png", stream=stream)


def test_a_stream_that_gives_no_count_gets_each_frame_once():
    expected, data = sent("rgb24"), bytearray()

    def write(block):
        assert len(data) < len(expected)
        data.extend(block)

    api.render("job.toml", stdout="rgb24", stream=SimpleNamespace(write=write, flush=lambda: None))
    assert data == expected


def test_raw_frames_of_two_sizes_are_refused():
    for frame in (1, 2):
        write_image(f"{frame}.exr", random_picture(4 * frame, 4))
    stream, job = io.BytesIO(), {"layer": {"fill": "image", "path": "#.exr"}}
    with pytest.raises(api.RenderError, match="a frame of 8x4 follows one of 4x4"):
        api.render(job, stdout="rgb24", stream=stream)
    assert len(stream.getvalue()) == 4 * 4 * 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["png", "--report", "-"], "give --report a file"),
        (["png", "--resume"], "cannot go with --resume"),
        (["png", "--cluster", "local:2"], "cannot go with --cluster"),
        (["pgn"], "did you mean png?"),
        (["png", "--set", "output.split=[8, 8]"], "panels cannot go"),
        (["png", "--set", 'output=[{ path = "a.png" }, { path = "b.png" }]'], "--only OUTPUT"),
    ],
)
def test_what_cannot_be_piped(flags, message):
    done = invoke("run", "job.toml", "--stdout", *flags, code=2)
    assert message in done.stderr and not done.stdout_bytes


@posix
@pytest.mark.parametrize("closes", [True, False])
def test_a_reader_that_leaves_or_stalls(closes, tmp_path):
    Path("job.toml").write_text(NOISE)
    (spool := tmp_path / "spool").mkdir()
    line = command_line("run", "job.toml", "--only", 1, "--stdout", "rgb24", "-q")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, **pipes, env=os.environ | {"TMPDIR": str(spool)}) as process:
        assert len(process.stdout.read(100)) == 100
        process.stdout.close() if closes else process.send_signal(signal.SIGTERM)
        ending = process.wait(60), process.stderr.read()
    assert ending == ((0, b"") if closes else (143, b"error: stopped by SIGTERM\n"))
    assert not os.listdir(spool)


@pytest.mark.parametrize("extension", ["png", "exr", "tif"])
def test_an_image_goes_in_at_one_end_and_out_at_the_other(extension):
    pixels = (255 * random_picture(30, 20)).astype(np.uint8 if extension != "exr" else np.float32)
    data = write_image(f"in.{extension}", pixels).read_bytes()
    Path("job.toml").write_text(FROM_STDIN)
    format = "exr" if extension == "exr" else "png"
    done = command("run", "job.toml", "--stdout", format, input=data, text=False)
    Path(f"out.{format}").write_bytes(done.stdout)
    assert done.returncode == 0 and np.array_equal(read_image(f"out.{format}")[0], pixels)


@pytest.mark.parametrize(
    ("job", "data", "code", "message"),
    [
        ("job.toml", "", 2, "standard input, which is empty"),
        ("-", FROM_STDIN, 2, "has given the job"),
        ("job.toml", "no picture", 1, "standard input"),
    ],
)
def test_standard_input_without_an_image(job, data, code, message):
    Path("job.toml").write_text(FROM_STDIN)
    done = command("run", job, "--stdout", "png", input=data)
    assert (done.returncode, done.stdout) == (code, "") and message in done.stderr


@posix
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color):
    import pty

    ours, theirs = pty.openpty()
    settings = {"NO_COLOR": no_color, "TERM": "xterm-256color"}
    line = [sys.executable, "-c", WITH_BARS_AT_ONCE, "run", "job.toml"]
    process = subprocess.Popen(line, stderr=theirs, env=os.environ | settings)
    os.close(theirs)
    shown = b""
    # Linux ends a terminal with an error.
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert process.wait() == 0 and b"12/12" in shown
    assert (b"\x1b[38;" in shown) == (not no_color)


def test_a_log_gets_plain_lines(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr("tensor_render.cli.progress._SECONDS_BETWEEN_LINES", 0)
    log = invoke("run", "job.toml").stderr
    assert "100% of 12 frames\n" in log and log.isascii() and not {"\r", "\x1b"} & set(log)


@pytest.mark.parametrize(
    ("words", "offered"),
    [("ch", ["check"]), ("run --res", ["--resume"]), ("run --backend c", ["cuda", "cpu"])],
)
def test_completion(words, offered):
    asked = {"COMP_WORDS": f"tensor-render {words}", "COMP_CWORD": str(len(words.split()))}
    done = command(env=os.environ | asked | {"_TENSOR_RENDER_COMPLETE": "complete_bash"})
    assert done.stdout.split() == offered
