"""What the sinks that compress on the GPU share."""

from abc import abstractmethod

from ....backends.cuda.stream import CudaStream
from ...base.report import Recorder
from ...images.codecs.tools import Codecs
from ...images.header import Header
from ...images.write.atomic import OutputFile
from ...scene.delivery import Delivery
from ..sinks import Opener, PanelSink


class CudaFileSink(PanelSink):
    """Writes one file, of which each packed part is a single tile."""

    def __init__(
        self,
        delivery: Delivery,
        codecs: Codecs,
        open: Opener,
        stream: CudaStream,
        recorder: Recorder,
        room: str,
    ) -> None:
        """`room` names memory of the stream that no other sink of the frame uses."""
        super().__init__(delivery, codecs, open)
        self._delivery, self._stream, self._timing = delivery, stream, recorder.timing
        (self._panel,), self._room = delivery.panels, room

    @staticmethod
    @abstractmethod
    def memory_needed(header: Header) -> int | None:
        """At most; or None if it cannot write such a file."""

    def _file(self) -> OutputFile | None:
        """None if it has been skipped, or goes down a pipe as raw pixels."""
        file = self.destination(self._panel)
        if isinstance(file, OutputFile) and file.header.extension == self._panel.header.extension:
            return file
        return None
