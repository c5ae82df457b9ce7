"""A bar for each comparison with a peer, as SVG or as any picture that a job can write."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from .. import api
from ..base.errors import JobError, RenderError
from ..base.escapes import escaped
from .results import Results

_WIDTH, _ROW, _TOP, _LEFT, _BARS = 900, 44, 64, 400, 410
_PAPER, _INK, _FAINT, _RULE = "#ffffff", "#1c2230", "#667085", "#dde1e8"
_COLORS = {"cpu": "#3568d4", "cuda": "#3f9b3f", "wgpu": "#c7772a"}


class _Box(NamedTuple):
    """A filled rectangle of the chart."""

    x: int
    y: int
    width: int
    height: int
    color: str


class _Words(NamedTuple):
    """A line of the chart's text."""

    x: int
    y: int  # of their top
    size: int
    text: str
    color: str


def draw_chart(results: Sequence[Results], path: Path) -> None:
    shapes = list(_shapes(results))
    height = max(shape.y for shape in shapes) + 32
    if path.suffix.lower() != ".svg":
        viewport = {"size": [2 * _WIDTH, 2 * height], "scale": 2}
        layers = [{"fill": "solid", "color": _PAPER}, *map(_layer, shapes)]
        output = {"path": "{chart}", **({"compression": "small"} if path.suffix == ".png" else {})}
        job = {"viewport": viewport, "layer": layers, "output": output}
        # As a variable, a # or a brace in its name is no field.
        api.render(job, variables={"chart": str(path)}, backend="cpu")
        return
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}">'
    elements = map(_element, [_Box(0, 0, _WIDTH, height, _PAPER), *shapes])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([head, *elements, "</svg>\n"]), "utf-8")
    except OSError as error:
        raise RenderError(f"cannot write the chart {path}: {error.strerror}") from None


def _shapes(results: Sequence[Results]) -> Iterator[_Box | _Words]:
    """Only a row's first peer is drawn. Copies and our own backends are yardsticks, not peers."""
    rows = (row for each in results for row in each.rows if row.name not in ("grade", "auto"))
    bars = [(row, ratio) for row in rows if row.peers and (ratio := row.peers[0].ratio)]
    if not bars:
        raise JobError("--chart: nothing was compared with a peer, so there is nothing to draw")
    low, high = (pick(1, *(ratio for _, ratio in bars)) for pick in (min, max))

    def place(ratio: float) -> int:
        return _LEFT + round(_BARS * math.log(ratio / low) / math.log(max(high / low, 2)))

    bottom = _TOP + _ROW * len(bars)
    yield _Words(16, 14, 19, "Times as fast as the peer, in the same run", _INK)
    for tick in (tick for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) if low <= tick <= high):
        yield _Box(place(tick), _TOP - 6, 1, bottom - _TOP + 6, _FAINT if tick == 1 else _RULE)
        yield _Words(place(tick) - 10, bottom + 2, 12, f"{tick:g}×", _FAINT)
    for i, (row, ratio) in enumerate(bars):
        y, (left, right) = _TOP + _ROW * i, sorted((place(1), place(ratio)))
        yield _Words(16, y - 2, 14, row.title, _INK)
        device = row.device.partition(" (")[0].removeprefix("x86_64 ")
        yield _Words(
            16, y + 16, 11, f"against {row.peers[0].name}; {row.backend}, {device}", _FAINT
        )
        yield _Box(left, y + 4, max(1, right - left), 24, _COLORS.get(row.backend, _FAINT))
        yield _Words(right + 4, y + 4, 15, f"{ratio:.{int(ratio < 100)}f}×", _INK)


def _layer(shape: _Box | _Words) -> dict[str, Any]:
    if isinstance(shape, _Box):
        return {"fill": "solid", "color": shape.color, "at": shape[:2], "size": shape[2:4]}
    text = shape.text.replace("{", "{{").replace("}", "}}")
    op = {"op": "text", "text": text, "size": shape.size, "color": shape.color, "margin": 0}
    size = [_WIDTH - shape.x, 2 * shape.size]
    return {"fill": "none", "at": shape[:2], "size": size, "ops": [op | {"anchor": "top-left"}]}


def _element(shape: _Box | _Words) -> str:
    if isinstance(shape, _Box):
        return '<rect x="{}" y="{}" width="{}" height="{}" fill="{}"/>'.format(*shape)
    x, y, size, text, color = shape
    style = f'font-family="sans-serif" font-size="{size}" fill="{color}"'
    return f'<text x="{x + size // 4}" y="{y + size + 2}" {style}>{escape(escaped(text))}</text>'
