"""Watches the readers at work."""

from collections import Counter

from tensor_render.pipeline.images.read.chunk_file import ChunkFile
from tensor_render.pipeline.images.read.decoding import RowDecoder


def count_decodes(monkeypatch):
    """From now on: how often each row of each file is decoded, by any reader."""
    rows = Counter()
    by_openimageio, inflate, by_core = RowDecoder._decode_run, ChunkFile.inflate, ChunkFile._decoded

    def count(path, first, end):
        rows.update((path.name, y) for y in range(first, end))

    def count_chunks(file, indices):
        for index in indices:
            count(file._path, *file.chunks.span(index))

    def decode_run(self, run, type, first, end):
        count(self.storage.path, first, end)
        return by_openimageio(self, run, type, first, end)

    def inflated(self, indices, *rest):
        count_chunks(self, indices)
        return inflate(self, indices, *rest)

    def decoded(self, indices):
        count_chunks(self, indices if self.chunks.needs_library else ())
        return by_core(self, indices)

    monkeypatch.setattr(RowDecoder, "_decode_run", decode_run)
    monkeypatch.setattr(ChunkFile, "inflate", inflated)
    monkeypatch.setattr(ChunkFile, "_decoded", decoded)
    return rows
