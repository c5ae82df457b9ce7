"""What the page and the server say to each other, as JSON whose `type` is the name of the class."""

from typing import Annotated

import msgspec

from .controls import ControlArea, Gesture


class Wish(msgspec.Struct, frozen=True, tag=True):
    """The page asks about one frame of one of a round's views."""

    round: int
    view: Annotated[int, msgspec.Meta(ge=0)]
    frame: int
    moves: dict[str, list[Gesture]]


class PictureWish(Wish, frozen=True):
    """The page asks for the picture."""


class PixelWish(Wish, frozen=True):
    """The page asks for the numbers of one pixel."""

    x: int
    y: int


class News(msgspec.Struct, frozen=True, tag=True):
    """Anything that the server sends."""


class ViewChoice(msgspec.Struct, frozen=True):
    """A view, as the page offers it."""

    shot: str
    output: str
    viewport: str
    # The first frame and the length of each stretch of its frames.
    runs: list[tuple[int, int]]
    fps: float
    format: str


class Complaint(msgspec.Struct, frozen=True):
    """One line of an error, and the line of the job or shader that it points at."""

    text: str
    line: int | None = None
    quoted: str = ""


class RoundNews(News, frozen=True):
    """The job has been read afresh. It has either views or complaints."""

    round: int
    title: str
    views: list[ViewChoice]
    complaints: list[Complaint]
    notices: list[str]


class PageControl(msgspec.Struct, frozen=True):
    """A fill with states, and where it shows in the picture."""

    key: str
    states: list[str]
    # How long a transition takes.
    seconds: float
    box: ControlArea


class PictureNews(News, frozen=True):
    """Comes before a binary message with the picture's rows, as RGBA."""

    width: int
    height: int
    # The rows are those of the picture made so many times smaller.
    reduction: int
    pixel_aspect: float
    device: str
    seconds: float
    controls: list[PageControl]
    # All of the round's, so far.
    notices: list[str] = []


class PixelNews(News, frozen=True):
    """The numbers that the file holds at a pixel, by channel. They are text, as one may be NaN."""

    x: int
    y: int
    values: list[tuple[str, str]]


class FailureNews(News, frozen=True):
    """The picture that was asked for cannot be made."""

    complaints: list[Complaint]


class ProgressNews(News, frozen=True):
    """How far a fill's long work has come."""

    label: str
    done: int
    total: int
