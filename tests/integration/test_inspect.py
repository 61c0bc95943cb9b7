import gzip

from tests.support.calls import BASE, PENGUINS, ok, post, refusal, train

PARCELS = "id,zip,mass,late\n" + "".join(
    f"{row},0213{row % 3},{row % 7}.5,{'yes' if row % 4 else 'no'}\n" for row in range(40)
)


def types(reply):
    return {column["name"]: column["type"] for column in reply["columns"]}


def test_with_no_target_every_column_has_a_type_a_reason_and_some_values(client):
    reply = ok(post(client, "/inspect", PARCELS.encode()))
    assert types(reply) == {
        "id": "ignored",
        "zip": "category",
        "mass": "number",
        "late": "category",
    }
    assert (reply["n_rows"], reply["classes"]) == (40, None)
    assert "an id" in reply["columns"][0]["reason"]
    assert reply["columns"][1]["sample"] == ["02130", "02131", "02132"]


def test_a_sorted_file_is_sampled_from_top_to_bottom(client):
    species = ok(post(client, "/inspect", PENGUINS))["columns"][0]
    assert sorted(species["sample"]) == ["Adelie", "Chinstrap", "Gentoo"]


def test_with_a_target_it_foretells_the_report_and_stores_nothing(client, name):
    options = {"target": "species", "types": "year:category", "ignore": "sex", "missing": "drop"}
    reply = ok(post(client, "/inspect", PENGUINS, model=name, **options))
    refusal(client.get(f"/models/{name}"), 404)

    report = train(client, name, PENGUINS, **options)
    assert types(reply) == {"species": "target"} | types(report)
    assert (reply["n_rows"], reply["source"]) == (report["n_rows"], report["source"])
    counts = {found["label"]: found["rows"] for found in reply["classes"]}
    assert counts == {"Adelie": 151, "Chinstrap": 68, "Gentoo": 123}


def test_it_refuses_what_training_refuses_but_still_lists_the_columns(client, name):
    stray = PARCELS.replace("\n9,02130,2.5", "\n9,02130,heavy").encode()
    foretold = refusal(post(client, "/inspect", stray, target="late"), 422)
    assert foretold == refusal(post(client, "/train", stray, target="late", model=name), 422)
    assert types(ok(post(client, "/inspect", stray)))["mass"] == "number"


def test_a_choice_about_columns_needs_the_target(client):
    assert (
        refusal(post(client, "/inspect", PENGUINS, ignore="sex"), 422)["code"] == "missing_target"
    )


def test_a_matrix_brings_its_own_labels(client):
    reply = ok(post(client, "/inspect", BASE))
    assert types(reply) == {"x0": "number"}
    assert reply["classes"] == [{"label": label, "rows": 2} for label in "abc"]


def test_a_large_body_is_bounded_by_the_limit_on_training(start_server):
    client = start_server(max_predict_bytes=1000, max_train_bytes=4_000_000).client
    header, rows = PENGUINS.split(b"\n", 1)
    assert ok(post(client, "/inspect", header + b"\n" + rows * 200))["n_rows"] == 344 * 200
    refusal(post(client, "/inspect", gzip.compress(header + b"\n" + rows * 400)), 413)
