from .erode import Erode


class Dilate(Erode, frozen=True):
    """Gives each premultiplied channel its highest value within `radius`. NaN is passed over."""

    takes_highest = True
