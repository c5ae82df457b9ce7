"""A frame's plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..scene.delivery import Delivery
from .stages import Launch, Stage
from .staging import build_stages
from .tiles import Limits, Tiling, plan_tiles


@dataclass(frozen=True)
class Plan:
    deliveries: Sequence[Delivery]
    rewrites: Sequence[str]
    stages: Sequence[Stage]
    tiling: Tiling

    @property
    def launches(self) -> list[Launch]:
        return [launch for stage in self.stages for launch in stage.launches]


def plan_frame(
    deliveries: Sequence[Delivery], limits: Limits, unsupported: Collection[str] = ()
) -> Plan:
    rewrites: list[str] = []
    stages = build_stages(deliveries, unsupported, rewrites.append)
    return Plan(deliveries, list(dict.fromkeys(rewrites)), stages, plan_tiles(stages, limits))
