"""A paragraph: the font, direction and width of each letter, and where its lines may end.

Lengths are in ems, so lines end at the same words at every scale.
"""

import bisect
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from unicode_segmentation_rs import graphemes, line_break_units

from .directions import levels_of, visual_order
from .shaping import EM, NO_LIGATURES, Shaped, Typeface, face_for, script_of, shaped

# Tracking would tear their letters apart.
_JOINED_SCRIPTS = frozenset({"Arab", "Syrc", "Nkoo", "Mong", "Adlm", "Mand", "Rohg", "Phag"})
_JOINED_SCRIPTS |= {"Deva", "Beng", "Guru"}
_SOFT_HYPHEN = "\xad"
# These take no room at the end of a line.
_SPACES = frozenset(" \u3000\u2002\u2003\u2009\u200b")
_SLACK = 1e-6


class _Run(NamedTuple):
    """What letters must share to be shaped together."""

    face: int
    level: int
    script: str | None


class Glyph(NamedTuple):
    """A glyph in its place, with y down."""

    face: int
    id: int
    x: float
    y: float


class SetLine(NamedTuple):
    """A line's glyphs, from the left end of its baseline."""

    glyphs: list[Glyph]
    width: float


class Paragraph:
    """Text with no line ends. A letter is a character with its marks; spans count letters."""

    def __init__(
        self,
        text: str,
        faces: tuple[Typeface, ...],
        tracking: float,
        choose: Callable[[str], int | None],
    ) -> None:
        """`choose` gives a letter's face, or None if all lack it."""
        self._text, self._faces, self._tracking = text, faces, tracking
        self._letters: list[str] = graphemes(text, True)
        self._starts = list(itertools.accumulate(map(len, self._letters), initial=0))
        self._level, levels = levels_of(text)
        scripts = list(map(script_of, self._letters))
        script = next(filter(None, scripts), None)
        self._runs = []
        for letter, start, own in zip(self._letters, self._starts, scripts, strict=False):
            script = own or script
            self._runs.append(_Run(choose(letter) or 0, levels[start], script))
        widths = [0.0] * len(self._letters)
        for _, glyphs in self._shaped_runs(0, len(widths)):
            for glyph, advance in glyphs:
                widths[bisect.bisect_right(self._starts, glyph.cluster) - 1] += advance
        self._before = list(itertools.accumulate(widths, initial=0.0))
        ends = set(itertools.accumulate(map(len, line_break_units(text))))
        # The letters before which a line may end.
        self._breaks = [i for i, start in enumerate(self._starts) if start in ends]
        self._hyphen = self._hyphen_of(face_for("-", faces) or 0) if _SOFT_HYPHEN in text else None

    @property
    def is_right_to_left(self) -> bool:
        return self._level % 2 == 1

    @property
    def widest_word(self) -> float:
        return max((self.width(*span) for span in self._words()), default=0.0)

    def _words(self) -> Iterator[tuple[int, int]]:
        return itertools.pairwise([0, *self._breaks])

    def words_wider_than(self, width: float) -> list[str]:
        return [
            "".join(self._letters[first:end]).strip()
            for first, end in self._words()
            if self.width(first, end) > width + _SLACK and self._trimmed(first, end) > first + 1
        ]

    def width(self, first: int, end: int) -> float:
        hyphen = self._hyphen_at(end)
        end = self._trimmed(first, end)
        width = self._before[end] - self._before[first] + (hyphen.width if hyphen else 0)
        return width - self._tracking_after(first, end)

    def spans(self, width: float) -> list[tuple[int, int]]:
        """Each line takes as many words as fit. A word that fits no line is broken."""
        spans, first, end = [], 0, 0
        for following in self._breaks:
            if self._trimmed(first, end) > first and self.width(first, following) > width + _SLACK:
                spans.append((first, end))
                first = end
            end, last = following, self._trimmed(first, following)
            while first + 1 < last and self.width(first, end) > width + _SLACK:
                cut = first + 1
                while cut + 1 < last and self.width(first, cut + 1) <= width + _SLACK:
                    cut += 1
                spans.append((first, cut))
                first = cut
        return [*spans, (first, end)]

    def line(self, first: int, end: int) -> SetLine:
        hyphen, end = self._hyphen_at(end), self._trimmed(first, end)
        runs = list(self._shaped_runs(first, end, self._starts[first], self._starts[end]))
        glyphs, pen = [], 0.0
        if hyphen and self.is_right_to_left:
            glyphs, pen = list(hyphen.glyphs), hyphen.width
        order = visual_order([run.level for run, _ in runs])
        for run, members in (runs[index] for index in order):
            for glyph, advance in members:
                glyphs.append(Glyph(run.face, glyph.glyph, pen + glyph.x / EM, -glyph.y / EM))
                pen += advance
        if hyphen and not self.is_right_to_left:
            glyphs += [glyph._replace(x=glyph.x + pen) for glyph in hyphen.glyphs]
            return SetLine(glyphs, pen + hyphen.width)
        return SetLine(glyphs, pen - (self._tracking_of(runs[order[-1]][0]) if runs else 0))

    def _shaped_runs(
        self, first: int, end: int, low: int = 0, high: int | None = None
    ) -> Iterator[tuple[_Run, list[tuple[Shaped, float]]]]:
        """Each glyph with its advance. Letters join only to the characters from low to high."""
        text = self._text[low:high]
        for run, group in itertools.groupby(range(first, end), self._runs.__getitem__):
            members, tracking = list(group), self._tracking_of(run)
            span = self._starts[members[0]] - low, self._starts[members[-1] + 1] - low
            features = NO_LIGATURES if tracking and run.script == "Latn" else None
            glyphs = shaped(self._faces[run.face].font, text, span, run.level % 2 == 1, features)
            spaced = []
            for _, cluster in itertools.groupby(glyphs, lambda glyph: glyph.cluster):
                *marks, last = parts = list(cluster)
                gap = tracking if any(part.advance for part in parts) else 0
                spaced += [(part, part.advance / EM) for part in marks]
                spaced.append((last, last.advance / EM + gap))
            yield run, spaced

    def _tracking_of(self, run: _Run) -> float:
        return 0.0 if run.script in _JOINED_SCRIPTS else self._tracking

    def _tracking_after(self, first: int, end: int) -> float:
        return self._tracking_of(self._runs[end - 1]) if end > first else 0.0

    def _trimmed(self, first: int, end: int) -> int:
        while end > first and self._letters[end - 1] in _SPACES:
            end -= 1
        return end

    def _hyphen_of(self, face: int) -> SetLine:
        glyph = shaped(self._faces[face].font, "-")[0]
        return SetLine([Glyph(face, glyph.glyph, 0, 0)], glyph.advance / EM)

    def _hyphen_at(self, end: int) -> SetLine | None:
        """A soft hyphen shows where a line ends with it."""
        is_soft = 0 < end < len(self._letters) and self._letters[end - 1] == _SOFT_HYPHEN
        return self._hyphen if is_soft else None
