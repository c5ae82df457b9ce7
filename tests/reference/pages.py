"""Rewrites the manual's tables of keys from the classes: python -m tests.reference.pages

A page asks for them with `<!-- keys of op blur sharpen -->`, and they run to `<!-- end -->`.
With `entries` in place of `keys`, each also gets a heading and its summary.
"""

import re
from pathlib import Path

from tensor_render.pipeline.reference.entries import all_entries

DOCS = Path(__file__).parents[2] / "docs"
REQUEST = re.compile(r"<!-- (keys|entries) of (op|fill|table) ([\w ]+?) -->.*?<!-- end -->", re.S)


def table_of(entry):
    if not entry.keys:
        return []
    rows = [("Key", "Takes", "Default", "Meaning")]
    for key in entry.keys:
        default = f"`{key.default_text}`" if key.default_text else ""
        rows.append(
            (f"`{key.name}`", key.form.noun, "required" if key.is_required else default, key.help)
        )
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return ["\n".join([lines[0], "|---|---|---|---|", *lines[1:]]).replace("|  ", "| ")]


def rewritten(page):
    entries = {(entry.kind, entry.name): entry for entry in all_entries()}

    def answer(request):
        style, kind, names = request.groups()
        blocks = []
        for name in names.split():
            entry = entries[kind, name]
            blocks += [f"### `{name}`", entry.summary] if style == "entries" else []
            blocks += table_of(entry)
        text = "\n\n".join(blocks).replace(f"]({page.name}#", "](#")
        return f"<!-- {style} of {kind} {names} -->\n\n{text}\n\n<!-- end -->"

    return REQUEST.sub(answer, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in sorted(DOCS.glob("*.md")):
        if (text := rewritten(page)) != page.read_text("utf-8"):
            page.write_text(text, "utf-8", newline="\n")
            print(f"Rewrote {page.name}")
