"""A checked shot on its device."""

from .budget import detect_limits
from .checked import CheckedShot
from .shared import Shared


class Session:
    """A shot that is ready to render: its device is open, and its first frame's kernels loaded."""

    def __init__(self, shot: CheckedShot, shared: Shared, backend: str) -> None:
        self.shot, self.recorder = shot, shared.recorder
        self.engine = shared.engine(shot.resources._replace(backend=backend))
        self.device = self.engine.kernels.device
        reserved = sum(shot.environment.reserved.values())
        self.limits = detect_limits(self.device, shot.resources, reserved)
        self.first_plan = self.engine.prepare(
            shot.first_deliveries, self.limits, self.recorder
        ).plan
