"""Arrow IPC, as a file (Feather) or a stream. Each batch's header tells its unpacked size."""

from struct import iter_unpack, unpack_from

import polars as pl

from service.errors import Unreadable
from service.formats import frames
from service.formats.damage import reading
from service.formats.limits import require_within
from service.formats.raw import RawTable

MESSAGE = b"\xff\xff\xff\xff"
DICTIONARY_BATCH, RECORD_BATCH = 2, 3


def read(body: bytes, max_bytes: int) -> RawTable:
    with reading("Arrow file"):
        is_file = body.startswith(b"ARROW1")
        starts = _listed_messages(body) if is_file else _streamed_messages(body)
        require_within(sum(_unpacked_size(body, start) for start in starts), max_bytes)
        try:
            frame = frames.read(pl.read_ipc if is_file else pl.read_ipc_stream, body)
        except pl.exceptions.ComputeError as error:
            # arrow-rs reads such a file, but ends the whole process on some damaged ones.
            if "but -1 does not" in str(error):
                raise Unreadable(
                    "The file has a pandas category with gaps, which cannot be read from Arrow. "
                    'Save it as Parquet, or convert that column with astype("string").',
                    "unreadable_file",
                ) from None
            raise
        return frames.to_table(frame, "arrow", max_bytes)


class _Flat:
    """A FlatBuffers table, reached through the offset at `pointer`. Slots follow Arrow's .fbs."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self.data = data
        self.start = pointer + unpack_from("<I", data, pointer)[0]

    def place(self, slot: int) -> int:
        """Where a field is; 0 if it is absent."""
        index = self.start - unpack_from("<i", self.data, self.start)[0]
        if 4 + 2 * slot >= unpack_from("<H", self.data, index)[0]:
            return 0
        offset: int = unpack_from("<H", self.data, index + 4 + 2 * slot)[0]
        return offset and self.start + offset

    def number(self, slot: int, layout: str) -> int:
        place = self.place(slot)
        return place and int(unpack_from(layout, self.data, place)[0])

    def table(self, slot: int) -> "_Flat":
        return _Flat(self.data, self.place(slot))

    def structs(self, slot: int, n_words: int) -> list[tuple[int, ...]]:
        if not self.place(slot):
            return []
        start = self.table(slot).start
        end = start + 4 + 8 * n_words * unpack_from("<I", self.data, start)[0]
        return list(iter_unpack(f"<{n_words}Q", self.data[start + 4 : end]))


def _listed_messages(body: bytes) -> list[int]:
    footer = _Flat(body, len(body) - 10 - unpack_from("<I", body, len(body) - 10)[0])
    return [start for slot in (2, 3) for start, _, _ in footer.structs(slot, 3)]


def _streamed_messages(body: bytes) -> list[int]:
    starts, start = [], 0
    while start < len(body) and (length := unpack_from("<I", body, start + 4)[0]):
        starts.append(start)
        start += 8 + length + _Flat(body, start + 8).number(3, "<Q")
    if start > len(body):
        raise EOFError("the stream ends inside a batch")
    return starts


def _unpacked_size(body: bytes, start: int) -> int:
    if not body.startswith(MESSAGE, start):
        raise ValueError("a batch is not where it should be")
    message = _Flat(body, start + 8)
    kind = message.number(1, "<B")
    if kind not in (DICTIONARY_BATCH, RECORD_BATCH):
        return 0
    batch = message.table(2) if kind == RECORD_BATCH else message.table(2).table(1)
    contents = start + 8 + unpack_from("<I", body, start + 4)[0]
    compressed = batch.place(3)  # then each buffer begins with its unpacked length
    n_bytes = sum(
        max(length, unpack_from("<q", body, contents + offset)[0] if compressed and length else 0)
        for offset, length in batch.structs(2, 2)
    )
    n_values = sum(length for length, _ in batch.structs(1, 2))
    return int(max(n_bytes, n_values, batch.number(0, "<Q"), message.number(3, "<Q")))
