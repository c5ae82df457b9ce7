"""Checks that a Matroska file is whole. FFmpeg passes over what is cut or broken, with no error."""

import os
from pathlib import Path
from typing import BinaryIO

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
# Void and CRC-32, which may lie anywhere.
_FILLERS = (0xEC, 0xBF)
_IN_CLUSTER = (*_FILLERS, 0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF)
_IN_SEGMENT = (*_FILLERS, _CLUSTER, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B)
_IN_SEGMENT_LATER = (0x1941A469, 0x1043A770, 0x1254C367)
_KNOWN = {0x1A45DFA3, _SEGMENT, *_IN_CLUSTER, *_IN_SEGMENT, *_IN_SEGMENT_LATER}


def _number(file: BinaryIO) -> tuple[int, int]:
    """With the bit that marks its length, and that bit alone. Both are 0 if there is no number."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    data = first + file.read(length - 1)
    return (int.from_bytes(data), 1 << 7 * length) if len(data) == length <= 8 else (0, 0)


def is_whole(path: Path) -> bool:
    """Whether its elements, down to the blocks, follow one another to the end that it states."""
    with path.open("rb") as file:
        end = os.fstat(file.fileno()).st_size
        while file.tell() < end:
            (element, _), (size, mark) = _number(file), _number(file)
            if element not in _KNOWN or not mark:
                return False
            size -= mark
            # A recorder that cannot go back leaves the size open.
            if size == mark - 1 and element in (_SEGMENT, _CLUSTER):
                continue
            if file.tell() + size > end:
                return False
            if element == _SEGMENT:
                end = file.tell() + size
            elif element != _CLUSTER:
                file.seek(size, os.SEEK_CUR)
    return True
