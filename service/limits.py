"""How large a request may be. Each limit is a setting; see `service.settings`."""

from pydantic import BaseModel, PositiveInt

MIB = 1 << 20


class Limits(BaseModel):
    max_predict_bytes: PositiveInt = 64 * MIB  # counted after decompression
    max_train_bytes: PositiveInt = 1024 * MIB
    max_reply_values: PositiveInt = 20_000_000  # rows × values per row
    max_classes: PositiveInt = 10_000
    max_parameters: PositiveInt = 100_000_000  # features × classes
    max_train_memory: PositiveInt | None = None  # bytes; by default, what the process may use
    max_queued_jobs: PositiveInt = 32  # per worker
