"""`softmax coefficients`."""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any

import typer

from service.cli.arguments import DEFAULT_URL, AsJson, Key, Model, ModelsDir, Url, Version, query_of
from service.cli.connection import reach
from service.cli.terminal import plain, say, say_json, table

_STARS = {"***": 0.001, "**": 0.01, "*": 0.05, ".": 0.1}
_TITLES = {
    "estimate": "Estimate",
    "std_error": "Std. error",
    "z": "z",
    "ci_low": "2.5%",
    "ci_high": "97.5%",
    "odds_ratio": "Odds ratio",
    "statistic": "Chi-square",
    "df": "df",
    "p_value": "p",
}


def coefficients(
    model: Model = "default",
    version: Version = None,
    reference: Annotated[
        str | None, typer.Option(help="The class that the others are set against.")
    ] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="A category's baseline, as ses:low. May be repeated.")
    ] = None,
    margins: Annotated[bool, typer.Option("--margins", help="Add marginal effects.")] = False,
    tests: Annotated[bool, typer.Option("--tests", help="Add a test of each term.")] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
    models_dir: ModelsDir = None,
) -> None:
    """Print a version's coefficients. With l2=0 they have standard errors and p-values."""
    from service.client.connection import version_path

    with reach(url, key, models_dir, model, version) as service:
        path = version_path(service, model, version)

        def get(route: str, **options: object) -> Any:
            return service.call("GET", f"{path}/{route}", params=query_of(None, **options))

        reply = get("coefficients", reference=reference, baseline=baseline)
        while offset := reply["next_offset"]:
            page = get("coefficients", reference=reference, baseline=baseline, offset=offset)
            reply = page | {"coefficients": reply["coefficients"] + page["coefficients"]}
        reply |= get("margins", baseline=baseline) if margins else {}
        reply |= get("tests") if tests else {}
        (say_json if as_json else _show)(reply)


def _show(reply: dict[str, Any]) -> None:
    say(f"{reply['model']} version {reply['version']}", bold=True)
    reference = plain(reply["reference"])
    _show_by_class(reply["coefficients"], lambda label: f"Log-odds of {label} against {reference}")
    _show_by_class(reply.get("margins", []), "Average effect on the probability of {}".format)
    for method, heading in [("likelihood_ratio", "Likelihood-ratio tests"), ("wald", "Wald tests")]:
        if tests := [test for test in reply.get("tests", []) if test["method"] == method]:
            _show_table(heading, tests)
    say()
    if reply["baselines"]:
        say("Baselines: " + ", ".join(map("=".join, reply["baselines"].items())))
    figures = {"Log-likelihood": "log_likelihood", "AIC": "aic", "BIC": "bic"}
    say(", ".join(f"{name} {reply[key]:.2f}" for name, key in figures.items() if reply[key]))
    say(reply["reason"] or ", ".join(f"{stars} p < {level}" for stars, level in _STARS.items()))


def _show_by_class(rows: list[dict[str, Any]], heading: Callable[[str], str]) -> None:
    for label, of_class in groupby(rows, itemgetter("class")):
        _show_table(heading(plain(label)), list(of_class))


def _show_table(heading: str, rows: list[dict[str, Any]]) -> None:
    keys = [key for key in _TITLES if any(row.get(key) is not None for row in rows)]
    say()
    say(heading)
    table(
        ["Term", *(_TITLES[key] for key in keys), ""],
        ([row["term"], *(_cell(row, key) for key in keys), _stars(row)] for row in rows),
        f"<{'>' * len(keys)}<",
    )


def _cell(row: dict[str, Any], key: str) -> str:
    value = row[key]
    if value is None or key == "df":
        return "-" if value is None else str(value)
    if key in ("z", "statistic"):
        return f"{value:.2f}"
    if key == "p_value":
        return "<0.0001" if value < 1e-4 else f"{value:.4f}"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.2e}"


def _stars(row: dict[str, Any]) -> str:
    p_value = 1 if row["p_value"] is None else row["p_value"]
    return next((stars for stars, level in _STARS.items() if p_value < level), "")
