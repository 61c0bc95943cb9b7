"""A manifest that was stored in format 1, as today's format holds it.

The stored files never change: the log holds their checksums.
"""

from typing import Any


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    report = manifest["report"]
    report["notices"] = [{"code": "other"} for _ in report["warnings"]]
    return manifest
