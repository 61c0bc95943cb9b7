import re

import numpy as np
import pandas as pd
import pytest

from model_core.errors import InvalidData, TooLarge
from model_core.evaluation import evaluate
from model_core.fitting.plans import Plan
from model_core.fitting.stricter import stricter_plans
from model_core.options import Budget, TrainOptions
from model_core.training import train
from service.columns import ColumnOptions, read_training
from service.formats import Upload, decode


def read(frame, split="auto", **columns):
    data = decode(Upload(frame.to_csv(index=False).encode(), "text/csv"), 2**30).data
    return read_training(data, ColumnOptions(target="y", **columns), split).dataset


def report_on(frame, split="auto", **columns):
    return train(read(frame, split, **columns), TrainOptions(split=split, form="linear"))[1]


def panel(n_ids, n_rows, name="customer_id"):
    """The label follows the id, and the other columns say nothing of it."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.arange(n_ids).repeat(n_rows))
    labels = (rng.random(n_ids) < 0.5)[ids] ^ (rng.random(len(ids)) < 0.1)
    return pd.DataFrame({name: [f"k{n}" for n in ids], "x": rng.normal(size=len(ids)), "y": labels})


def dated(days, flips_from=np.inf, name="date"):
    rng = np.random.default_rng(0)
    x = rng.normal(size=len(days))
    labels = (3 * x + rng.logistic(size=len(x)) > 0) ^ (days >= flips_from)
    frame = pd.DataFrame({name: np.datetime64("1990-01-01") + days, "x": x, "y": labels})
    return frame.sample(frac=1, random_state=0)


def test_an_id_that_flatters_keeps_its_rows_together_and_is_named():
    report = report_on(panel(200, 6))
    assert (report.metrics.method, report.n_rows) == ("5-fold, group:customer_id", 1200)
    assert report.metrics.accuracy < 0.6
    assert ("stricter_split", "customer_id") in [(n.code, n.column) for n in report.notices]
    assert report_on(panel(200, 6), "random").metrics.accuracy > 0.8


def test_an_id_by_any_name_is_known_by_rows_that_resemble_each_other():
    frame = panel(200, 6, "who")
    assert report_on(frame).metrics.method == "5-fold"
    frame["height"] = frame.groupby("who").x.transform("first")
    assert report_on(frame).metrics.method == "5-fold, group:who"


def test_a_number_is_an_id_only_if_the_next_one_is_a_stranger():
    frame = panel(200, 6, "subject")
    frame["subject"] = frame.subject.str[1:].astype(int)
    assert report_on(frame.assign(x=frame.subject + frame.x * 9)).metrics.method == "5-fold"
    frame["height"] = frame.groupby("subject").x.transform("first")
    assert report_on(frame).metrics.method == "5-fold, group:subject"


def test_copies_make_no_column_an_id():
    frame = dated(np.arange(300)).drop(columns="date").assign(z=np.arange(300) * 7 % 300)
    assert report_on(pd.concat([frame, frame])).metrics.method == "5-fold"


def test_a_time_of_day_does_not_order_the_rows():
    minutes = np.arange(1440)
    frame = dated(minutes, flips_from=1200).sort_index()
    frame["date"] = [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]
    assert report_on(frame).metrics.method == "5-fold"


@pytest.mark.parametrize("stores", [(30, 50, "outlet_id"), (200, 10, "shop_id")])
def test_stores_that_recur_stay_on_both_sides(stores):
    metrics = report_on(panel(*stores)).metrics
    assert (metrics.method, metrics.accuracy > 0.85) == ("5-fold", True)


@pytest.mark.parametrize("split", ["auto", "group:Customer_ID"])
def test_a_column_that_is_no_input_can_still_group(split):
    method = report_on(panel(200, 6), split, ignore=["customer_id"]).metrics.method
    assert method.lower() == "5-fold, group:customer_id"


def test_no_group_is_on_both_sides_and_each_is_held_out_once():
    dataset = read(panel(50, 4))
    ids = dataset.table.categories["customer_id"].codes
    splits = Plan.named("group:customer_id", dataset).splits(dataset, 5, 5, seed=0)
    assert all(not set(ids[s.held_rows]) & set(ids[s.training_rows]) for s in splits)
    assert sum(split.held_out for split in splits).tolist() == [1] * 200


@pytest.mark.parametrize("ignore", [[], ["date"]])
def test_a_relation_that_changes_is_judged_on_the_latest_rows(ignore):
    metrics = report_on(dated(np.arange(1500) // 2, flips_from=600), ignore=ignore).metrics
    assert (metrics.method, metrics.accuracy < 0.65) == ("holdout, time:date", True)


def test_a_date_that_changes_nothing_keeps_the_folds():
    assert report_on(dated(np.arange(1500) // 2)).metrics.method == "5-fold"


@pytest.mark.parametrize(("name", "step"), [("date", 12), ("date_of_birth", 1)])
def test_a_birth_date_is_not_the_rows_time(name, step):
    frame = dated(step * np.arange(1500), flips_from=step * 1200, name=name)
    assert report_on(frame).metrics.method == "5-fold"


def test_a_number_can_be_the_time_and_a_late_class_stays_in_training():
    frame = dated(np.arange(300)).drop(columns="date").astype({"y": str})
    frame["year"] = 2000 + frame.index // 30
    frame.loc[[298, 299], "y"] = "new"
    report = report_on(frame, "time:year", ignore=["year"])
    assert (report.metrics.method, report.metrics.n_rows) == ("holdout, time:year", 58)
    assert "class_not_validated" in [notice.code for notice in report.notices]


@pytest.mark.parametrize(
    ("split", "code"),
    [
        ("group:custmer", "unknown_column"),
        ("time:customer_id", "invalid_option"),
        ("group:plant", "invalid_option"),
        ("group", "invalid_option"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, code):
    with pytest.raises(InvalidData) as refusal:
        report_on(panel(20, 3).assign(plant="A"), split)
    assert refusal.value.code == code


def test_every_level_that_repeats_is_kept_or_the_model_is_refused():
    shops = read(panel(12_000, 3, "shop"))
    model, _ = train(shops, TrainOptions(l2=1, validate=False))
    assert len(model.feature_names) == 12_001
    with pytest.raises(TooLarge, match="12,000 of the features come from column 'shop'"):
        train(shops, TrainOptions(), Budget(max_parameters=20_000))


def visits(n_customers, n_visits, seed=0):
    """Each customer has constant measurements, and a label that only the first says anything of."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_customers, 3)).round(2), columns=["a", "b", "c"])
    frame["y"] = frame.a + 2 * rng.normal(size=n_customers) > 0
    frame = frame.loc[frame.index.repeat(n_visits)]
    return frame.assign(spend=rng.normal(size=len(frame)), till=rng.integers(3, size=len(frame)))


def test_curves_and_pairs_do_not_learn_customers_by_their_measurements():
    model, report = train(read(visits(200, 8)), TrainOptions())
    fresh = evaluate(model, read(visits(3000, 1, seed=1)))[0]
    assert re.fullmatch(r"5-fold, group:[abc]\+[abc]", report.metrics.method)
    assert report.metrics.accuracy == pytest.approx(fresh.accuracy, abs=0.07)
    assert fresh.log_loss < np.log(2)


def test_a_text_that_comes_again_with_other_numbers_stays_in_one_fold():
    frame = visits(100, 3)
    frame["note"] = [f"please look into case k{n} for me today" for n in frame.index]
    report = report_on(frame[["note", "spend", "y"]], types={"note": "text"})
    assert (report.metrics.method, report.metrics.accuracy < 0.7) == ("5-fold, group:note", True)


def test_a_formula_or_a_store_s_measurements_are_no_id():
    frame = visits(200, 8)
    assert not stricter_plans(read(frame.assign(b=frame.a * 1.2, c=frame.a**3)), None)
    assert not stricter_plans(read(frame.assign(store=[f"s{n}" for n in frame.index])), None)


def test_a_person_is_an_id_however_many_rows_they_have():
    assert report_on(panel(60, 30, "Customer")).metrics.method == "5-fold, group:Customer"


@pytest.mark.parametrize("as_number", [False, True])
def test_a_curve_does_not_learn_when_the_bursts_were(as_number):
    days = np.arange(3000) // 10
    frame = dated(days, name="day").sort_index()
    frame["y"] = (frame.x > 1.5) | (days // 10 % 2 == 0)
    frame = frame.assign(day=days) if as_number else frame
    assert train(read(frame), TrainOptions())[1].metrics.method == "holdout, time:day"


def test_what_a_sample_shows_is_applied_to_all_the_rows():
    metrics = report_on(dated(np.arange(15_000) // 20, flips_from=600)).metrics
    assert (metrics.method, metrics.n_rows) == ("holdout, time:date", 1500)
