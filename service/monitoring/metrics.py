"""What `/metrics` shows. Requests add to a few counters; the rest is derived at each scrape."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from prometheus_client import Metric, generate_latest

from model_core.arrays import Indices, Vector
from model_core.notices import Notice
from model_core.table import Label, label_text
from service.monitoring.counters import Counters, Key

Buckets: TypeAlias = dict[Key, dict[int, float]]

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 600.0)
CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MAX_VERSIONS = 500  # labelled by each worker; later ones share one label
MAX_CLASSES = 10_000  # over all the labelled versions
OTHER = "(other)"


@dataclass(slots=True)
class Tally:
    """What is counted of one request's predictions."""

    rows_by_class: Iterable[tuple[Label, int]]
    rows_by_confidence: Iterable[tuple[int, int]]  # by bucket
    confidence: float  # summed over the rows
    notices: Sequence[Notice]

    @classmethod
    def of(
        cls, classes: list[Label], winners: Indices, confidence: Vector, notices: Sequence[Notice]
    ) -> Self:
        if len(winners) == 1:  # the usual request, in a tenth of the time
            only: float = confidence.item()
            bucket = bisect_left(CONFIDENCES, only)
            return cls(((classes[winners.item()], 1),), ((bucket, 1),), only, notices)
        by_class = [(classes[k], rows) for k, rows in _counts(winners)]
        by_bucket = _counts(np.searchsorted(CONFIDENCES, confidence))
        return cls(by_class, by_bucket, float(confidence.sum()), notices)


@dataclass(slots=True, kw_only=True)
class Served:
    """What the metrics and the log should know of a reply."""

    model: str = ""
    version: int | None = None
    tally: Tally | None = None


class Metrics:
    """Counting is for the event loop alone."""

    def __init__(self) -> None:
        self._counters = Counters()
        self._versions: set[tuple[str, int | None]] = set()
        self._classes: dict[tuple[object, ...], Key] = {}
        self._unfinished = 0
        self.close = self._counters.close

    def count_request(
        self, route: str, status: int, seconds: float, reply: Served | None, requests: int = 1
    ) -> None:
        add = self._counters.add
        model, version = self._labels(reply) if reply and reply.version else ("", "")
        add(("requests", route, model, version, status, bisect_left(SECONDS, seconds)), requests)
        add(("seconds", route, model, version), seconds * requests)
        if tally := reply and reply.tally:
            for label, rows in tally.rows_by_class:
                seen = model, version, label
                add(self._classes.get(seen) or self._class_key(*seen), rows)
            for bucket, rows in tally.rows_by_confidence:
                add(("confident", model, version, bucket), rows)
            add(("confidence", model, version), tally.confidence)
            for notice in tally.notices:
                add(("warnings", model, version, notice.code), 1)
                add(("warned_rows", model, version, notice.code), notice.count)

    def count_job(self, state: str) -> None:
        self._counters.add(("jobs", state), 1)

    def note_unfinished_jobs(self, count: int) -> None:
        self._counters.add(("unfinished", os.getpid()), count - self._unfinished)
        self._unfinished = count

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        sums: dict[str, dict[Key, float]] = defaultdict(lambda: defaultdict(float))
        durations: Buckets = defaultdict(lambda: defaultdict(float))
        confidences: Buckets = defaultdict(lambda: defaultdict(float))
        sums["jobs"] |= {(state,): 0 for state in ("succeeded", "failed", "cancelled")}
        for key, value in self._counters.totals().items():
            kind, labels = str(key[0]), key[1:]
            if kind == "requests":
                labels, bucket = labels[:-1], int(labels[-1])
                durations[labels[:-1]][bucket] += value
            elif kind == "confident":
                confidences[labels[:-1]][int(labels[-1])] += value
                sums["rows"][labels[:-1]] += value
            sums[kind][labels] += value

        where = ("route", "model", "version")
        for kind, names, text in (
            ("requests", (*where, "status"), "Requests answered."),
            ("rows", where[1:], "Rows predicted."),
            ("predictions", (*where[1:], "class"), "Rows by their most probable class."),
            ("warnings", (*where[1:], "code"), "Warnings given with predictions."),
            ("warned_rows", (*where[1:], "code"), "Rows that those warnings concern."),
            ("jobs", ("state",), "Training jobs that ended."),
        ):
            counter = Metric(f"softmax_{kind}", text, "counter")
            for labels, value in sums[kind].items():
                counter.add_sample(f"{counter.name}_total", _named(names, labels), value)
            yield counter

        latency = Metric("softmax_request_duration_seconds", "Time to answer.", "histogram")
        yield _histogram(latency, where, SECONDS, durations, sums["seconds"])
        confidence = Metric("softmax_confidence", "Rows by their top probability.", "histogram")
        yield _histogram(confidence, where[1:], CONFIDENCES, confidences, sums["confidence"])

        gauge = Metric("softmax_jobs_unfinished", "Training jobs queued or running.", "gauge")
        alive = (count for (pid,), count in sums["unfinished"].items() if _is_alive(int(pid)))
        gauge.add_sample(gauge.name, {}, sum(alive))
        yield gauge

    def _labels(self, reply: Served) -> tuple[str, int | str]:
        if (key := (reply.model, reply.version or 0)) not in self._versions:
            if len(self._versions) == MAX_VERSIONS:
                return OTHER, OTHER
            self._versions.add(key)
        return key

    def _class_key(self, model: str, version: int | str, label: str | int) -> Key:
        if model == OTHER or len(self._classes) == MAX_CLASSES:
            return "predictions", model, version, OTHER
        text = label_text(label)[:100]
        return self._classes.setdefault(
            (model, version, label), ("predictions", model, version, text)
        )


def _counts(positions: Indices) -> list[tuple[int, int]]:
    return [(at, count) for at, count in enumerate(np.bincount(positions).tolist()) if count]


def _histogram(
    metric: Metric,
    names: tuple[str, ...],
    bounds: Sequence[float],
    buckets: Buckets,
    sums: dict[Key, float],
) -> Metric:
    for labels, counts in buckets.items():
        named, total = _named(names, labels), 0.0
        for bucket, bound in enumerate((*bounds, "+Inf")):
            total += counts[bucket]
            metric.add_sample(f"{metric.name}_bucket", named | {"le": str(bound)}, total)
        metric.add_sample(f"{metric.name}_count", named, total)
        metric.add_sample(f"{metric.name}_sum", named, sums[labels])
    return metric


def _named(names: tuple[str, ...], labels: Key) -> dict[str, str]:
    return dict(zip(names, map(str, labels), strict=True))


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # signal 0 only asks
    except OSError:
        return False
    return True
