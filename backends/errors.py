"""What devices raise."""


class Unavailable(Exception):
    """The backend or feature that was asked for is not there. The message says how to get it."""


class OutOfMemory(Exception):
    """The work does not fit in the memory that is free or allowed."""


class DeviceError(Exception):
    """A device failed while it compiled or ran a kernel."""
