"""SIGKILL at random moments. For a longer run: CRASH_ROUNDS=200 CRASH_SEED=1 pytest this file."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache

import httpx
import numpy as np
from sklearn.linear_model import LogisticRegression

from tests.support.drafts import BASE

ROUNDS, SEED = int(os.environ.get("CRASH_ROUNDS", 3)), int(os.environ.get("CRASH_SEED", 0))
L2S = [0.25, 0.5, 1, 2, 4, 8, 16]
NEW = 0  # stands for the number of a version whose reply never came


@cache
def probabilities(l2):
    peer = LogisticRegression(C=1 / l2, tol=1e-10, max_iter=10_000).fit(BASE["X"], BASE["y"])
    return peer.predict_proba(BASE["X"])


@dataclass(frozen=True)
class Expected:
    l2s: dict = field(default_factory=dict)  # by version
    live: int | None = None

    def numbered(self, number):
        l2s = {old or number: l2 for old, l2 in self.l2s.items()}
        return Expected(l2s, number if self.live == NEW else self.live)


class User:
    """Changes one model at random, and knows what the server has acknowledged."""

    def __init__(self, model, seed):
        self.model, self.random = model, random.Random(seed)
        self.acknowledged = self.in_flight = Expected()
        self.last_number = 0

    def work(self, url, trained):
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            while True:
                self.in_flight, method, path, body = self.choose()
                try:
                    reply = client.request(method, path, json=body).raise_for_status()
                except httpx.TransportError:
                    return
                self.acknowledged = self.in_flight
                if path == "/train":
                    self.note_number(reply.json()["version"])
                    trained.set()

    def choose(self):
        now, path, luck = self.acknowledged, f"/models/{self.model}", self.random.random()
        if spare := [number for number in now.l2s if number != now.live]:
            number = self.random.choice(spare)
            if luck < 0.25:
                return replace(now, live=number), "POST", f"{path}/promote", {"version": number}
            if luck < 0.5:
                rest = {other: l2 for other, l2 in now.l2s.items() if other != number}
                return replace(now, l2s=rest), "DELETE", f"{path}/versions/{number}", None
            if luck < 0.55:
                return Expected(), "DELETE", path, None
        l2, promote = self.random.choice(L2S), self.random.random() < 0.5
        options = {"model": self.model, "l2": l2, "promote": promote, "standardize": False}
        after = Expected(now.l2s | {NEW: l2}, NEW if promote else now.live)
        return after, "POST", "/train", BASE | options | {"validate": False}

    def note_number(self, number):
        assert number > self.last_number
        self.acknowledged, self.last_number = self.in_flight.numbered(number), number

    def check(self, client):
        """What was acknowledged is there, and the change in flight is whole or absent."""
        reply = client.get(f"/models/{self.model}")
        assert reply.status_code in (200, 404)
        found = reply.json().get("versions", []), reply.json().get("live_version")
        if found != (list(self.acknowledged.l2s), self.acknowledged.live):
            self.acknowledged = self.in_flight
            if NEW in self.in_flight.l2s:
                self.note_number(max(found[0]))
        assert found == (list(self.acknowledged.l2s), self.acknowledged.live)
        for number, l2 in self.acknowledged.l2s.items():
            body = {"X": BASE["X"], "model": self.model, "version": number}
            served = client.post("/predict_proba", json=body).raise_for_status().json()
            np.testing.assert_allclose(served["probabilities"], probabilities(l2), atol=2e-3)


def test_what_was_acknowledged_survives_sigkill_and_nothing_partial_is_served(start_server):
    server, chance = start_server(), random.Random(SEED)
    users = [User(f"m{n}", chance.random()) for n in range(3)]
    for _ in range(ROUNDS):
        trained = threading.Event()
        with ThreadPoolExecutor(len(users)) as threads:
            working = [threads.submit(user.work, server.url, trained) for user in users]
            trained.wait(60)
            time.sleep(chance.uniform(0, 0.3))
            server.kill()
        assert [work.result() for work in working] == [None] * len(users)
        assert trained.is_set()
        server.start()
        for user in users:
            user.check(server.client)
        jobs = server.client.get("/jobs").json()["jobs"]
        assert {job["state"] for job in jobs} <= {"succeeded", "failed"}
