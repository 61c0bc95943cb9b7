import numpy as np
import pytest

from model_core.options import TrainOptions
from model_core.training import train
from tests.support.tables import dataset_of

AGES = np.random.default_rng(0).integers(18, 80, 200)


def warned(form, kind, values):
    report = train(dataset_of(AGES > 50, x=(kind, values)), TrainOptions(form=form))[1]
    return [notice for notice in report.notices if notice.code == "far_repeated_value"]


@pytest.mark.parametrize(
    ("kind", "values", "shown"),
    [
        ("number", [-9999] * 8 + [*AGES[8:]], "-9999"),
        ("number", [999] * 2 + [*AGES[2:]], "999"),
        ("date", ["9999-12-31"] * 8 + [*(np.datetime64("2024-01-01") + AGES[8:])], "9999-12-31"),
    ],
)
def test_a_line_through_a_far_repeated_value_is_named(kind, values, shown):
    (notice,) = warned("linear", kind, values)
    assert (notice.column, f"gaps=x:{shown}." in notice.message) == ("x", True)
    assert not warned("curves", kind, values)


@pytest.mark.parametrize("values", [[-9999, *AGES[1:]], [0] * 50 + [*AGES[50:]], AGES % 2 * 999])
def test_a_lone_outlier_a_near_zero_and_a_flag_are_not(values):
    assert not warned("linear", "number", values)
