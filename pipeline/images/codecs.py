"""What readers and writers may work with, besides the calling thread."""

from concurrent.futures import Executor
from dataclasses import dataclass


@dataclass(frozen=True)
class Codecs:
    pool: Executor
