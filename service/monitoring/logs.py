"""The log: one JSON object a line, on standard error, with none of the callers' data."""

import logging
import traceback
from datetime import UTC, datetime

import orjson


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **{name: value for name, value in getattr(record, "fields", {}).items() if value},
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own text may quote the data, so only its type and place are kept.
            kind, _, frames = record.exc_info
            places = [f"{f.filename}:{f.lineno} {f.name}" for f in traceback.extract_tb(frames)]
            line |= {"exception": kind.__name__, "traceback": places}
        return orjson.dumps(line).decode()


def log_as_json(name: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level.upper())
