"""Clients that stall, never read, pipeline without end, come in crowds or vanish."""

import asyncio
import json
from contextlib import suppress

import numpy as np

from tests.support.calls import PENGUINS, npy
from tests.support.wire import request

MEDIUM = request("/predict", json.dumps({"X": [[0.123456789] * 64] * 2200}).encode())  # 1.8 MB
HUGE = request("/predict", npy(np.zeros((120_000, 64))))  # 59 MiB
LONG_REPLY = request("/predict_proba", npy(np.ones((40_000, 64), np.float32)))  # of 8 MB
INSPECT = request("/inspect", PENGUINS + PENGUINS.partition(b"\n")[2] * 200)

# How many, what each sends, and whether it then stays connected in silence.
CROWDS = [
    (4, INSPECT, False),
    (40, HUGE, False),
    (400, MEDIUM, False),
    (10, LONG_REPLY, True),
    (3, request("/predict?model=p") * 200_000, True),
    (50, MEDIUM[:20], True),
    (1030, MEDIUM[:40_000], True),
]


async def _client(port, sent, stay_seconds):
    with suppress(OSError):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            async with asyncio.timeout(stay_seconds or 30):
                for start in range(0, len(sent), 1 << 18):
                    writer.write(sent[start : start + (1 << 18)])
                    await writer.drain()
                await asyncio.sleep(stay_seconds or 0.2)
        finally:
            writer.transport.abort()


def descend(port, stay_seconds):
    """Each crowd in turn, a second apart. Those that stay never leave before `stay_seconds`."""

    async def all_crowds():
        async with asyncio.TaskGroup() as clients:
            for count, sent, stays in CROWDS:
                for _ in range(count):
                    clients.create_task(_client(port, sent, stays * stay_seconds))
                await asyncio.sleep(1)

    asyncio.run(all_crowds())
