"""Reads the planes of a plain EXR, without OpenImageIO."""

from ..base.region import Region
from ..graph.sources import Reading
from ..images.codecs.tools import Codecs
from ..images.read.chunk_file import ChunkFile
from ..images.read.exr import PlaneReader
from ..images.read.source import FileSource
from .readers import Filler, Reader


class ExrReader(Reader):
    """Decodes a plain EXR's planes where they are wanted, on all the worker's threads."""

    source: FileSource

    def __init__(self, source: FileSource, reading: Reading, codecs: Codecs) -> None:
        super().__init__(source, reading, codecs)
        self.works_ahead = False

    def open(self) -> None:
        file, chunks, shared = self.source.file, self.source.chunks, self._reading.shared
        assert chunks
        if (key := (file, ChunkFile)) not in shared:
            shared[key] = ChunkFile(file.image.path, chunks, self._codecs)
        opened = self._cleanup.enter_context(shared[key].reading())
        self.planes = PlaneReader(self.source, opened, file.decoder(self._reading))
        self._cleanup.callback(file.report_nonfinite, self._reading)

    def prepare(self, band: Region) -> Filler:
        self.planes.file.forget_above(band.y0)
        return self.planes.fill
