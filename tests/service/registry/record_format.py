"""Writes a store through a real server, with its replies: `python -m …record_format FOLDER`.

Each released format keeps the folder that its own release wrote. Never write one again.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.calls import ok
from tests.support.server import Server

WORDS = {"billing": "refund my invoice", "login": "reset my password", "other": "hello there"}
chance = random.Random(1)


def ticket(team):
    lean = [*WORDS].index(team)
    hours = chance.gauss(0, 1 + 3 * lean)  # its spread tells, and its mean does not
    return {
        "spend": None if chance.random() < 0.1 else f"${chance.gauss(40 + 5 * lean, 8):.1f}",
        "hours": round(hours, 2),
        "plan": chance.choice(["free", "team", "Team", "business", "free", "team"][lean:]),
        "urgent": chance.choice(["yes", "no"]),
        "opened": f"{chance.randint(1, 28)}/{chance.randint(1, 6 + 3 * lean)}/2024 23:30+02:00",
        "subject": WORDS[team if chance.random() < 0.3 else chance.choice([*WORDS])],
        "embedding": [round(chance.gauss(lean, 3), 2) for _ in range(3)],
    }


def calls():
    """The changes to make, then the questions whose answers must last."""
    tickets = {"rows": [ticket(team) | {"team": team} for team in [*WORDS] * 60], "target": "team"}
    fresh = [ticket(team) for team in [*WORDS] * 2]
    fresh[0] |= {"plan": "TEAM", "urgent": True}
    fresh[1] |= {"plan": "unheard of", "hours": None}
    points = [[round(chance.gauss(k, 2), 2), chance.random()] for k in [0, 1] * 20]
    changes = [
        ("/train?model=tickets&types=subject:text", tickets),
        ("/train?model=tickets&features=spend&features=plan&l2=0&promote=true", tickets),
        ("/models/tickets/rollback", None),
        ("/train?model=points", {"X": points, "y": [0, 1] * 20}),
        ("/train?model=rich&form=pairs&store_rows=true&class_weight=balanced", tickets),
        ("/train?model=rich&features=hours&features=plan&terms=hours^2&l2=0", tickets),
    ]
    questions = [("POST", "/predict_proba?model=points", {"X": points[:3]})]
    questions += [("GET", path, None) for path in ("/models/tickets", "/models/points/versions/1")]
    for version in (1, 2):
        for route in ("/predict_proba", "/explain"):
            questions.append(("POST", f"{route}?model=tickets&version={version}", {"rows": fresh}))
        for page in ("", "/inputs", "/strongest", "/coefficients?limit=20"):
            questions.append(("GET", f"/models/tickets/versions/{version}{page}", None))
        questions.append(("POST", f"/explain?model=rich&version={version}", {"rows": fresh}))
    questions.append(("POST", "/drift?model=rich&version=1", {"rows": tickets["rows"][::3]}))
    for page in ("1/effects?column=hours", "2/margins", "2/tests"):
        questions.append(("GET", f"/models/rich/versions/{page}", None))
    questions.append(("POST", "/predict?model=tickets&min_precision=0.4", {"rows": fresh}))
    return changes, questions


if __name__ == "__main__":
    folder, (changes, questions) = Path(sys.argv[1]).absolute(), calls()
    with tempfile.TemporaryDirectory() as scratch, Server(scratch) as server:
        for path, body in changes:
            ok(server.client.post(path, json=body))
        replies = [
            [method, path, body, ok(server.client.request(method, path, json=body))]
            for method, path, body in questions
        ]
        for model in ("tickets", "points", "rich"):
            shutil.copytree(server.models_dir / model, folder / model)
    (folder / "replies.json").write_text("[\n" + ",\n".join(map(json.dumps, replies)) + "\n]\n")
