"""Reports and metrics in a few readable lines."""

from collections import Counter
from typing import Any

from service.cli.terminal import counted, say, table

MOST_ROWS = 20  # of any one table; --json has them all
MOST_SUSPECTS = 5


def show_report(report: dict[str, Any]) -> None:
    fit, standing = report["fit"], "live" if report["live"] else "stored, but not live"
    say(f"{report['model']} version {report['version']} is {standing}.", bold=True)
    if report["reason"] and not report["live"]:
        say(report["reason"])
    if extension := report.get("extension"):
        say(
            f"It adds {counted(extension['added_rows'], 'row')} to those of version "
            f"{extension['version']}, in place of {extension['replaced_rows']:,}."
        )
    lasso = f", l1 = {fit['l1']:.3g}" if fit["l1"] else ""
    say(
        f"{counted(report['n_rows'], 'row')}, {counted(len(report['classes']), 'class', 'classes')}"
        f", λ = {fit['l2']:.3g}{lasso}; {'converged' if fit['converged'] else 'did not converge'} "
        f"after {counted(fit['iterations'], 'iteration')}; {fit['seconds']:.2f} s in all."
    )
    if len(report["forms"]) > 1:
        steps = (f"{step['form']} {decimals(step['log_loss'])}" for step in report["forms"])
        say(f"The form is {fit['form']}. Held-out log-loss: {', '.join(steps)}.")
    for step in report["embeddings"]:
        use = "uses" if step["kept"] else "showed no gain from"
        say(f"Column {step['column']!r} {use} the embedder {step['embedder']}.")
    say()
    _show_columns(report["columns"])
    if metrics := report["metrics"]:
        say()
        show_metrics(metrics, f"held-out rows ({metrics['method']})")
    if report["validation"]:
        say()
        show_metrics(report["validation"], "the validation rows")
    if suspects := report["suspect_rows"]:
        say()
        say(f"{counted(len(suspects), 'label')} may be wrong; --json has them all. The likeliest:")
        table(
            ["Row", "Label", "Predicted", "Confidence"],
            (
                [s["id"] or s["row"], s["label"], s["predicted"], percent(s["confidence"])]
                for s in suspects[:MOST_SUSPECTS]
            ),
            "<<<>",
        )


def show_metrics(metrics: dict[str, Any], rows: str) -> None:
    losses = f"log-loss {decimals(metrics['log_loss'])}"
    if metrics["baseline_log_loss"] is not None:
        losses += f" (guessing: {decimals(metrics['baseline_log_loss'])})"
    say(f"On {rows}: accuracy {percent(metrics['accuracy'])}, {losses}.", bold=True)
    say()
    classes = metrics["per_class"]
    if len(classes) > MOST_ROWS:
        classes = sorted(classes, key=lambda c: 2 if c["recall"] is None else c["recall"])
    table(
        ["Class", "Rows", "Precision", "Recall"],
        (
            [c["label"], f"{c['support']:,.0f}", percent(c["precision"]), percent(c["recall"])]
            for c in classes[:MOST_ROWS]
        ),
        "<>>>",
    )
    if len(classes) > MOST_ROWS:
        say(f"These have the lowest recall, of {len(classes):,} classes.")


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{min(share, 0.999) if share < 1 else share:.1%}"  # only perfection is 100%


def decimals(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _show_columns(columns: list[dict[str, Any]]) -> None:
    if len(columns) > MOST_ROWS:
        counts = Counter(column["type"] for column in columns).most_common()
        say(f"{len(columns):,} columns: " + ", ".join(f"{n:,} {kind}" for kind, n in counts) + ".")
        columns = [column for column in columns if column["type"] == "ignored"][:MOST_ROWS]
    if columns:
        rows = ([c["name"], c["type"], c["reason"] or ""] for c in columns)
        table(["Column", "Type", "Why"], rows, "<<<")
