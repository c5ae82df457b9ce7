from .erode import Erode


class Dilate(Erode, frozen=True):
    """Gives each channel the highest value that it has within `radius`."""

    takes_highest = True
