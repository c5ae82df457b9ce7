"""Decodes any picture of a movie, in any order. It gives the right one, or an error."""

import itertools
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.errors import JobError, RenderError
from .contents import CUT_SHORT, Contents, decoder_of, packets_of, picture_track
from .library import video_package
from .pixels import Coding, DecodedPicture

# Frames that render side by side ask for their pictures a little out of order.
_KEPT = 12
# Layers may show one movie at several places, as in a dissolve.
_PLACES = 3
# What a decoder holds, to predict from.
_REFERENCES = 8
_OPEN_MOVIES = 16
# A keyframe of gradual refresh is whole only some pictures later.
_TRIES = 3


class _Playhead:
    """A decoder that has started at a keyframe, and the pictures that it gave last."""

    def __init__(self, contents: Contents, keyframe: int) -> None:
        """`keyframe` is a place among the keyframes."""
        self._contents, self._frames = contents, _frames_from(contents, keyframe)
        self.recent: dict[int, Any] = {}
        self.last = -1

    def picture(self, number: int) -> Any:
        """None if decoding does not give it whole, with all that it may be predicted from."""
        times, found = self._contents.times, self.recent.get(number)
        while self.last < self._contents.rests_on[number]:
            if (frame := next(self._frames, None)) is None or frame.is_corrupt:
                return None
            place = int(np.searchsorted(times, frame.pts))
            is_next = place == self.last + 1 or self.last < 0
            if not is_next or place == len(times) or times[place] != frame.pts:
                return None
            self.recent[place], self.last = frame, place
            self.recent.pop(place - _KEPT, None)
            found = frame if place == number else found
        return found


def _frames_from(contents: Contents, keyframe: int) -> Iterator[Any]:
    """They end at the first packet that is damaged."""
    start = contents.keyframes[keyframe] if keyframe else contents.times[0]
    with picture_track(contents.path) as (movie, track):
        decode = decoder_of(track)
        packets = _seek(movie, track, contents, keyframe) if keyframe else packets_of(movie, track)
        for packet in itertools.chain(packets, [None]):
            try:
                frames = decode(packet)
            except video_package().FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
                # The pictures that lead an open GOP rest on the GOP before, and are not wanted.
                if packet is None or packet.pts >= start or not keyframe:
                    return
                continue
            yield from (frame for frame in frames if frame.pts >= start)


def _seek(movie: Any, track: Any, contents: Contents, keyframe: int) -> Iterator[Any]:
    """The packets from that keyframe's on. A seek may land past its aim, so it is checked."""
    wanted, aim, step = contents.keyframes[keyframe], keyframe, 1
    while aim >= 0:
        movie.seek(int(contents.keyframes[aim]), stream=track)
        packets = packets_of(movie, track)
        found = next((each for each in packets if each.is_keyframe and each.pts >= wanted), None)
        if found is not None and found.pts == wanted:
            return itertools.chain([found], packets)
        aim, step = max(aim - step, 0) if aim else -1, 2 * step
    return iter(())


class Movie:
    """A movie's pictures by number. Threads may share it."""

    # The movies that were read last. A run of many shots must not keep all of its own open.
    _open: "list[weakref.ref[Movie]]" = []
    _opening = threading.Lock()

    def __init__(self, contents: Contents) -> None:
        self.contents, self._lock = contents, threading.Lock()
        self._playheads: list[_Playhead] = []

    @property
    def held_bytes(self) -> int:
        """What one playhead holds at most."""
        coding = self.contents.coding
        pixel_bytes = (3 + coding.has_alpha) * (1 if coding.bits == 8 else 2)
        return (_KEPT + _REFERENCES) * coding.size[0] * coding.size[1] * pixel_bytes

    def picture(self, number: int) -> DecodedPicture:
        path, coding = self.contents.path, self.contents.coding
        self._close_others()
        with self._lock:
            if (frame := self._decoded(number)) is None:
                raise RenderError(f"cannot read picture {number} of {path}: {CUT_SHORT}")
            try:
                own = Coding.of(frame, coding.siting)
            except JobError:
                own = None
            if own != coding:
                message = "its size or its coding of colour is not that of the first"
                raise RenderError(f"cannot read picture {number} of {path}: {message}")
            return DecodedPicture(frame, coding)

    def _decoded(self, number: int) -> Any:
        contents, playheads = self.contents, self._playheads
        before = int(np.searchsorted(contents.keyframes, contents.times[number], "right"))
        keyframe = max(before - 1, 0)
        start = np.searchsorted(contents.times, contents.keyframes[keyframe]) if before else 0
        # Playing on through a few pictures keeps them for the frames that have yet to ask.
        nearest = min(start, number - _KEPT // 2) - 1
        usable = [p for p in playheads if number in p.recent or nearest <= p.last < number]
        usable.sort(key=lambda playhead: playhead.last, reverse=True)
        keyframes = range(keyframe, -1, -1)[:_TRIES]
        fresh = (_Playhead(contents, each) for each in keyframes)
        for playhead in itertools.chain(usable[:1], fresh):
            self._playheads = playheads = [each for each in playheads if each is not playhead]
            if (frame := playhead.picture(number)) is not None:
                self._playheads = [*playheads, playhead][-_PLACES:]
                return frame
        return None

    def _close_others(self) -> None:
        with self._opening:
            movies = [movie for each in self._open if (movie := each()) not in (None, self)]
            for movie in filter(None, movies[: 1 - _OPEN_MOVIES]):
                movie._playheads = []
            self._open[:] = map(weakref.ref, (*filter(None, movies[1 - _OPEN_MOVIES :]), self))
