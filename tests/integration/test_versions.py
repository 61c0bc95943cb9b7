import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import calls
from tests.support.calls import BASE, PENGUINS, ok, post, refusal
from tests.support.server import ROOT
from tests.support.waiting import eventually

ROW = {"X": [[1]]}


def train(client, **options):
    return client.post("/train", json=BASE | options).raise_for_status().json()


def test_versions_and_answers_survive_a_restart(start_server):
    server = start_server()
    assert [train(server.client, l2=l2)["version"] for l2 in range(1, 12)] == list(range(1, 12))
    before = server.client.post("/predict_proba", json=ROW).json()
    server.restart()
    assert server.client.post("/predict_proba", json=ROW).json() == before
    model = server.client.get("/models/default").json()
    assert (model["versions"], model["live_version"]) == (list(range(1, 12)), 11)


def test_two_workers_number_versions_apart_and_both_see_each_promotion(start_server):
    server = start_server(workers=2)
    with ThreadPoolExecutor(8) as threads:
        numbers = list(threads.map(lambda _: train(server.client)["version"], range(8)))
    assert sorted(numbers) == list(range(1, 9))

    promoted, stop = [0], threading.Event()
    server.client.post("/models/default/promote", json={"version": 1}).raise_for_status()

    def predict_until_stopped(answered):
        # A new connection each time, so that both workers answer.
        with httpx.Client(
            base_url=server.url, headers={"connection": "close"}, trust_env=False
        ) as c:
            while not stop.is_set():
                at_least = promoted[0]
                answered.append((at_least, c.post("/predict", json=ROW).json().get("version", -1)))

    answered = []
    with ThreadPoolExecutor(3) as threads:
        loops = [threads.submit(predict_until_stopped, answered) for _ in range(3)]
        try:
            for number in range(2, 9):
                server.client.post("/models/default/promote", json={"version": number})
                promoted[0], enough = number, len(answered) + 20
                eventually(lambda enough=enough: len(answered) > enough)
        finally:
            stop.set()
    assert [loop.result() for loop in loops] == [None] * 3
    assert [pair for pair in answered if pair[1] < pair[0]] == []


def test_a_fit_that_did_not_converge_leaves_the_live_version(client, name):
    train(client, model=name)
    report = train(client, model=name, max_iter=1, l2=0.01)
    assert (report["fit"]["converged"], report["live"]) == (False, False)
    assert report["warnings"]
    assert client.post("/predict", json=ROW | {"model": name}).json()["version"] == 1


def test_a_retrained_name_never_answers_with_the_old_weights(client, name):
    train(client, model=name)
    client.post("/predict", json=ROW | {"model": name}).raise_for_status()
    assert client.delete(f"/models/{name}").status_code == 204
    assert client.post("/predict", json=ROW | {"model": name}).status_code == 404
    train(client, model=name, y=[1, 1, 1, 2, 2, 2], l2=1)
    assert client.post("/predict", json=ROW | {"model": name}).json()["predictions"] == [1]


def test_a_damaged_version_is_refused_and_the_rest_keep_serving(server, client, name):
    train(client, model=name)
    train(client, model=name)
    (server.models_dir / name / "2" / "theta.npz").write_bytes(b"PK")
    reply = client.post("/predict", json=ROW | {"model": name})
    assert (reply.status_code, reply.json()["code"]) == (409, "damaged_version")
    assert client.post(f"/models/{name}/rollback").json()["live_version"] == 1
    assert client.post("/predict", json=ROW | {"model": name}).status_code == 200


@pytest.mark.parametrize(
    "spell", ["../{}".format, "{}/b".format, ("{}" + "x" * 300).format, str.upper]
)
def test_a_name_that_is_no_safe_folder_is_refused(client, name, spell):
    train(client, model=name)
    reply = client.post("/train", json=BASE | {"model": spell(name)})
    assert (reply.status_code, reply.json()["code"]) == (422, "bad_model_name")


def test_if_better_takes_a_second_file_and_gives_its_evidence(client, name):
    header, *rows = (ROOT / "examples/penguins.csv").read_text().splitlines(keepends=True)
    files = {"file": header + "".join(rows[::2]), "validation": header + "".join(rows[1::2])}

    def train_on_files(**options):
        options |= {"model": name, "target": "species"}
        return client.post("/train", params=options, files=files).raise_for_status().json()

    train_on_files(l2=300)
    better = train_on_files(l2=1, promote="if_better")
    worse = train_on_files(l2=100, promote="if_better")
    assert (better["live"], better["comparison"]["against"]) == (True, 1)
    assert (worse["live"], worse["comparison"]["against"]) == (False, 2)
    assert (
        better["comparison"]["log_loss"]["ci_high"] < 0 < worse["comparison"]["log_loss"]["ci_low"]
    )


def test_reordered_columns_stay_dark_even_if_one_is_now_ignored(client, name):
    calls.train(client, name, b"a,b,c,y\n0,9,1,no\n1,8,2,no\n8,1,1,yes\n9,0,2,yes\n", target="y")
    swapped = b"b,a,c,y\n9,0,1,no\n8,1,1,no\n1,8,1,yes\n0,9,1,yes\n"
    assert "another order" in calls.train(client, name, swapped, target="y")["reason"]


@pytest.mark.parametrize(("method", "path"), [("DELETE", ""), ("POST", "/rollback")])
def test_a_version_in_the_body_is_not_overlooked(client, name, method, path):
    for _ in range(3):
        calls.train(client, name)
    refusal(client.request(method, f"/models/{name}{path}", json={"version": 1}), 422)
    assert client.get(f"/models/{name}").json()["live_version"] == 3


def test_if_better_does_not_trust_rows_that_were_trained_on(client, name):
    calls.train(client, name, PENGUINS, target="species", features="year")
    options = {"model": name, "target": "species", "promote": "if_better"}
    report = ok(
        client.post("/train", params=options, files={"file": PENGUINS, "validation": PENGUINS})
    )
    assert not report["live"]
    assert "100% of the validation rows are also training rows" in report["reason"]


def test_rows_that_repeat_by_nature_are_no_overlap(client, name):
    options = {"model": name, "target": "species", "features": ["island", "sex"]}
    files = {"file": PENGUINS, "validation": PENGUINS}
    assert ok(client.post("/train", params=options, files=files))["warnings"] == []


def test_a_file_in_the_store_is_no_model(server, client, name):
    calls.train(client, name)
    (server.models_dir / f"{name}.md").write_text("notes")
    assert (
        refusal(post(client, "/train", BASE, model=f"{name}.md"), 422)["code"] == "bad_model_name"
    )


def test_expect_live_refuses_a_change_to_a_model_that_has_moved(client, name):
    def differs(reply):
        return refusal(reply, 409)["code"] == "live_version_differs"

    once = {"idempotency-key": "k"}
    first = ok(post(client, "/train", BASE, once, model=name, expect_live=0))
    assert ok(post(client, "/train", BASE, once, model=name, expect_live=0)) == first
    assert differs(post(client, "/train", BASE, model=name, expect_live=0, wait=False))
    assert calls.train(client, name, expect_live=1)["version"] == 2

    rollback, promote = f"/models/{name}/rollback", f"/models/{name}/promote"
    assert ok(client.post(rollback, params={"expect_live": 2}))["live_version"] == 1
    assert differs(client.post(rollback, json={"expect_live": 2}))
    assert differs(client.post(promote, json={"version": 2, "expect_live": 2}))
    assert ok(client.post(promote, json={"version": 2, "expect_live": 1}))["live_version"] == 2


def test_a_request_that_fits_only_an_unpromoted_version_is_told_so(client, name):
    calls.train(client, name)
    wider = BASE | {"X": [[x, x * x] for (x,) in BASE["X"]]}
    assert not calls.train(client, name, wider)["live"]
    for row, is_told in ([1, 2], True), ([1, 2, 3], False):
        error = refusal(post(client, "/predict", {"X": [row]}, model=name), 422)
        assert (error["code"], "version=2" in error["error"]) == ("wrong_feature_count", is_told)


def test_compare_says_when_it_is_given_training_rows(client, name):
    header, *lines = PENGUINS.splitlines(keepends=True)
    thirds = [b"".join([header, *lines[start::3]]) for start in range(3)]
    for rows in thirds[:2]:
        calls.train(client, name, rows, target="species", l2=1)

    def counts(rows):
        reply = ok(post(client, "/compare", rows, model=name, versions=[1, 2]))
        return [n["count"] for n in reply.get("notices", []) if n["code"] == "training_rows"]

    assert (counts(thirds[1]), counts(thirds[2])) == ([115], [])
