"""Reads movies with the system's ffprobe and ffmpeg, which share no code with PyAV's."""

import json
import subprocess

import numpy as np

from ..run.support import needs_program

# Bars at 75%, then white and full red.
BARS = np.array(
    [(191 * r, 191 * g, 191 * b) for g in (1, 0) for r in (1, 0) for b in (1, 0)]
    + [(255, 255, 255), (255, 0, 0)],
    np.uint8,
)


def bars(height=128):
    return BARS[np.newaxis].repeat(32, 1).repeat(height, 0)


def probe(path):
    """Its first stream of each kind, with all the file's tags among the picture's."""
    line = [needs_program("ffprobe"), "-v", "error", "-count_frames", "-of", "json"]
    found = json.loads(subprocess.check_output([*line, "-show_streams", "-show_format", path]))
    streams = {stream["codec_type"]: stream for stream in reversed(found["streams"])}
    tags = {}
    for each in (found["format"], *reversed(found["streams"])):
        tags |= each.get("tags", {})
    streams["video"]["tags"] = {name.lower(): text for name, text in tags.items()}
    return streams


def ffmpeg(*args):
    return subprocess.check_output([needs_program("ffmpeg"), "-v", "error", "-y", *map(str, args)])


def raw_frames(path, format, dtype=np.uint8):
    """Only libvpx decodes VP9's alpha."""
    decoder = ["-c:v", "libvpx-vp9"] if str(path).endswith(".webm") else []
    flags = "-sws_flags", "accurate_rnd+full_chroma_int"
    data = ffmpeg(*decoder, "-i", path, *flags, "-pix_fmt", format, "-f", "rawvideo", "-")
    return np.frombuffer(data, dtype)


def decoded(path, size, format="rgb24"):
    """As (frames, height, width, channels), converted as the movie's own tags say."""
    channels = 3 if format == "rgb24" else 4
    return raw_frames(path, format).reshape(-1, size[1], size[0], channels).astype(int)
