"""Amounts of memory, as people write them. As memory is sold, a KB is 1024 bytes."""

import math
import re

from .errors import JobError


def parse_bytes(raw: object) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(raw).strip().lower())
    if not found or not float(found[1]):
        raise JobError(f'expected an amount of memory such as "512MB" or "8GB", not {raw!r}')
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))


def format_bytes(count: float) -> str:
    power = _power_of(count)
    return f"{count / 1024**power:.4g} {('B', 'KB', 'MB', 'GB', 'TB')[power]}"


def rounded_up(count: int) -> float:
    """The next amount that `format_bytes` shows exactly."""
    unit = 1024.0 ** _power_of(count)
    step = 10.0 ** (len(str(int(count / unit))) - 4)
    return math.ceil(count / unit / step) * step * unit


def _power_of(count: float) -> int:
    return min(max(int(count).bit_length() - 1, 0) // 10, 4)
