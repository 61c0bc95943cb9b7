"""A manifest or a job's record that was stored in format 1, as today's format holds it.

The stored files never change: the log holds their checksums.
"""

from typing import Any

from service.columns import spellings


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    _report(report := manifest["report"])
    layout = manifest["layout"]
    layout["local_times"] = False
    if not (encoding := report["source"].get("encoding", "utf-8")).startswith("utf"):
        layout["code_page"] = [encoding, ""]
    mergeable, flags, gaps = (layout.pop(key, {}) for key in ("spellings", "flags", "gap_words"))
    layout["aliases"] = {
        name: spellings.aliases(levels, flags.get(name, [])) for name, levels in mergeable.items()
    }
    for name, word in gaps.items():
        layout["aliases"][name][word] = ""
    return manifest


def job_from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    if report := record["job"]["result"]:
        _report(report)
    return record


def _report(report: dict[str, Any]) -> None:
    report["fit"]["form"], report["forms"] = "linear", []
    report["fit"]["l1"], report["path"] = 0, []
    report["notices"] = [{"code": "other"} for _ in report["warnings"]]
    report |= {"repeated_rows": None, "suspect_rows": [], "weight_kind": "count"}
    live_metrics = (report.get("comparison") or {}).get("live_metrics")
    for metrics in filter(None, (report["metrics"], report.get("validation"), live_metrics)):
        for entry in metrics["per_class"]:
            entry |= dict.fromkeys(("auc", "average_precision", "share", "mean_probability"))
