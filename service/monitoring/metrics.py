"""What `/metrics` shows. Requests add to a few counters; the rest is derived at each scrape."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric, generate_latest

from model_core.table import Label, label_text
from service.monitoring.counters import Counters, Key

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 600.0)
MAX_VERSIONS = 500  # labelled by each worker; later ones share one label
MAX_CLASSES = 10_000  # over all the labelled versions
OTHER = "(other)"


@dataclass(slots=True, kw_only=True)
class Served:
    """What the metrics and the log should know of a reply."""

    model: str = ""
    version: int | None = None
    predicted: Mapping[Label, int] | None = None  # rows by most probable class


class Metrics:
    """Counting is for the event loop alone."""

    def __init__(self) -> None:
        self._counters = Counters()
        self._versions: set[tuple[str, int | None]] = set()
        self._classes: dict[tuple[object, ...], Key] = {}
        self._unfinished = 0
        self.close = self._counters.close

    def count_request(self, route: str, status: int, seconds: float, reply: Served | None) -> None:
        add = self._counters.add
        model, version = self._labels(reply) if reply and reply.version else ("", "")
        add(("requests", route, model, version, status, bisect_left(BUCKETS, seconds)), 1)
        add(("seconds", route, model, version), seconds)
        if reply and reply.predicted:
            for label, rows in reply.predicted.items():
                seen = model, version, label
                add(self._classes.get(seen) or self._class_key(*seen), rows)

    def count_job(self, state: str) -> None:
        self._counters.add(("jobs", state), 1)

    def note_unfinished_jobs(self, count: int) -> None:
        self._counters.add(("unfinished", os.getpid()), count - self._unfinished)
        self._unfinished = count

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        sums: dict[str, dict[Key, float]] = defaultdict(lambda: defaultdict(float))
        buckets: dict[Key, list[float]] = defaultdict(lambda: [0.0] * (len(BUCKETS) + 1))
        sums["jobs"] |= {(state,): 0 for state in ("succeeded", "failed", "cancelled")}
        for key, value in self._counters.totals().items():
            kind, labels = str(key[0]), key[1:]
            if kind == "requests":
                labels, bucket = labels[:-1], int(labels[-1])
                buckets[labels[:-1]][bucket] += value
            elif kind == "predictions":
                sums["rows"][labels[:-1]] += value
            sums[kind][labels] += value

        where = ("route", "model", "version")
        for kind, names, text in (
            ("requests", (*where, "status"), "Requests answered."),
            ("rows", where[1:], "Rows predicted."),
            ("predictions", (*where[1:], "class"), "Rows by their most probable class."),
            ("jobs", ("state",), "Training jobs that ended."),
        ):
            counter = Metric(f"softmax_{kind}", text, "counter")
            for labels, value in sums[kind].items():
                counter.add_sample(f"{counter.name}_total", _named(names, labels), value)
            yield counter

        latency = Metric("softmax_request_duration_seconds", "Time to answer.", "histogram")
        for labels, counts in buckets.items():
            named = _named(where, labels)
            for bound, count in zip((*BUCKETS, "+Inf"), accumulate(counts), strict=True):
                latency.add_sample(f"{latency.name}_bucket", named | {"le": str(bound)}, count)
            latency.add_sample(f"{latency.name}_count", named, sum(counts))
            latency.add_sample(f"{latency.name}_sum", named, sums["seconds"][labels])
        yield latency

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


def _named(names: tuple[str, ...], labels: Key) -> dict[str, str]:
    return dict(zip(names, map(str, labels), strict=True))


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # signal 0 only asks
    except OSError:
        return False
    return True
