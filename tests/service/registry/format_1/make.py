"""Wrote the store beside this file. Never run it again on a released format: add a new folder."""

import json
import random
import shutil
from pathlib import Path

from service.columns import parse
from service.formats import RawTable, ReadOptions
from service.registry import Registry
from service.registry.store import DiskStore
from tests.support.drafts import train

HERE = Path(__file__).parent
WORDS = {"billing": "refund my invoice", "login": "reset my password", "other": "hello there"}


def ticket(chance, team):
    lean = [*WORDS].index(team)
    return {
        "spend": None if chance.random() < 0.1 else round(chance.gauss(10 * lean, 8), 1),
        "plan": chance.choice(["free", "team", "business"][lean:]),
        "opened": f"2024-{chance.randint(1, 4 + 4 * lean):02}-{chance.randint(1, 28):02}",
        "subject": WORDS[team if chance.random() < 0.6 else chance.choice([*WORDS])],
        "embedding": [round(chance.gauss(lean, 2), 2) for _ in range(3)],
    }


if __name__ == "__main__":
    chance = random.Random(1)
    rows = [ticket(chance, team) | {"team": team} for team in [*WORDS] * 20]
    shutil.rmtree(HERE / "tickets", ignore_errors=True)
    registry = Registry(DiskStore(HERE))
    registry.publish("tickets", train({"rows": rows}, target="team", types={"subject": "text"}))
    (HERE / ".drafts").rmdir()

    version, fresh = registry.load("tickets"), [ticket(chance, team) for team in [*WORDS] * 2]
    table = parse(
        RawTable.of_records(fresh, {}), version.layout, ReadOptions(), absent="error", model=""
    )
    answers = {"rows": fresh, "probabilities": version.model.score(table)[0].tolist()}
    (HERE / "answers.json").write_text(json.dumps(answers) + "\n")
