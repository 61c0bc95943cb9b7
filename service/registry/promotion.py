"""Whether a new version goes live, and why."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from service.registry.interface import Interface
from service.registry.log import ModelState
from service.registry.manifest import Draft
from service.registry.report import Evidence

Promote: TypeAlias = Literal["auto", "true", "false", "if_better"]
ExpectLive: TypeAlias = Annotated[
    int | None,
    Field(ge=0, lt=2**63, description="Answer 409 unless this version is live; 0 means none."),
]


@dataclass(frozen=True)
class Decision:
    live: bool
    reason: str


def decide(
    promote: Promote,
    draft: Draft,
    number: int,
    state: ModelState,
    since: int,
    live: Interface | None,
) -> Decision:
    """`since` is the length that the log had when training was asked for."""
    if promote in ("true", "false"):
        return Decision(promote == "true", f"The request said promote={promote}.")
    if promote == "if_better":
        decision = _weigh(draft.report.comparison, state.live)
    elif any(e.action == "delete" and e.version is None for e in state.entries[since:]):
        decision = Decision(False, "The model was deleted while this version trained.")
    elif not state.versions:
        return Decision(True, "It is the model's first version.")
    elif not draft.report.fit.converged:
        decision = Decision(False, "The fit did not converge.")
    elif state.live and state.live > number:
        decision = Decision(False, f"Version {state.live} is newer, and is already live.")
    else:
        decision = Decision(True, "It is the newest version, and its fit converged.")

    objection = _objection(draft, state, since, live) if decision.live else decision.reason
    demand = draft.interface.demand_after(live, state.live) if live and state.live else None
    # Adding a column is a usual way to be better, and `if_better` shows that the caller has it.
    if objection := objection or (demand if promote == "auto" else None):
        return Decision(False, f"{objection} To serve version {number} anyway, promote it.")
    return Decision(True, f"{decision.reason} {demand}") if demand else decision


def _weigh(evidence: Evidence | None, live: int | None) -> Decision:
    unfair = "No fair comparison is possible:"
    if evidence is None:
        return Decision(False, f"{unfair} no version was live.")
    if evidence.against != live:
        return Decision(False, f"{unfair} version {evidence.against} is no longer live.")
    if (change := evidence.log_loss) is None:
        return Decision(False, f"{unfair} {evidence.unfair}")
    better, rows = change.ci_high < 0, "the validation rows"
    if evidence.on_shared_classes:
        rows += " of the classes that both know"
        # That measure is blind to a new class which takes the others' rows.
        if evidence.accuracy and evidence.accuracy.ci_high < 0:
            return Decision(False, f"It is right less often than version {live}.")
    return Decision(
        better,
        f"It is {'better' if better else 'not clearly better'} than version {live}: log-loss on "
        f"{rows} changes by {change.estimate:+.4g} "
        f"(95% interval {change.ci_low:+.4g} to {change.ci_high:+.4g}).",
    )


def _objection(draft: Draft, state: ModelState, since: int, live: Interface | None) -> str | None:
    if state.live is None:
        return None
    if any(entry.chosen for entry in state.entries[since:]):
        return "Someone promoted or rolled back a version while this one trained."
    if (
        (parent := draft.extends)
        and state.live not in state.ancestry(parent)
        and (state.live > parent or state.versions[state.live].extends)
    ):
        return (
            f"It extends version {parent}, and so lacks rows of live version "
            f"{state.live}. To have both, send its new rows again with extend=live."
        )
    return draft.interface.surprise_after(live, state.live) if live else None
