"""What `run` says of queries and their cost."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from disco.models.prices import FREE, dollars

if TYPE_CHECKING:
    from disco import AuditGroup
    from disco.audit.costs import Estimate, Tally


def _cost(estimate: "Estimate") -> str:
    if estimate.price == FREE.source or not estimate.queries.at_most:
        return ""
    if estimate.cost is None or estimate.cost_if_all_named is None:
        return " The price is not known; you can give it in a models file."
    basis = f"by {estimate.replies} replies so far"
    if not estimate.replies:
        basis = "by a rough guess at the tokens, which a run with --max-queries 10 would correct"
    return (
        f" That is about {dollars(estimate.cost)}, or up to "
        f"{dollars(estimate.cost_if_all_named)}, at {estimate.price}, {basis}."
    )


def _total(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs))


def plan(group: "AuditGroup", estimates: Sequence["Estimate"], early_stop: bool) -> list[str]:
    lines = []
    for audit, each in zip(group.audits, estimates, strict=True):
        count, destination = each.queries, audit.model.destination
        need = f"{count.expected} more queries"
        if count.at_most > count.expected:
            need += f", or up to {count.at_most} with follow-up questions"
        if early_stop:
            need = (
                f"at most {count.at_most} more queries, and early stopping usually asks far fewer"
            )
        if audit.settings.round > 1:
            need += f", in round {audit.settings.round}"
        where = f"go to {destination}" if destination else "stay on this machine"
        who = f"{each.model}: " if len(estimates) > 1 else ""
        lines.append(
            f"{who}{len(audit.plan.frames)} frames need {need}. They {where}.{_cost(each)}"
        )
    if len(estimates) > 1 and (total := _total([each.cost for each in estimates])):
        lines.append(f"Together they cost about {dollars(total)}.")
    return lines


def plan_json(group: "AuditGroup", estimates: Sequence["Estimate"]) -> dict[str, Any]:
    places = [audit.model.destination for audit in group.audits]
    models = [
        asdict(each)
        | {"sent_to": place, "folder": str(audit.folder), "round": audit.settings.round}
        for audit, each, place in zip(group.audits, estimates, places, strict=True)
    ]
    return {
        "frames": len(group.audits[0].plan.frames),
        "expected": sum(each.queries.expected for each in estimates),
        "at_most": sum(each.queries.at_most for each in estimates),
        "sent_to": " and ".join(dict.fromkeys(filter(None, places))) or None,
        "cost": _total([each.cost for each in estimates]),
        "cost_if_all_named": _total([each.cost_if_all_named for each in estimates]),
        "spent": asdict(group.spent()),
        "models": models,
    }


def bill(spent: "Tally") -> str:
    used = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    if spent.unpriced == spent.replies:
        return f"So far, {spent.replies} replies have used {used}, at a cost that is not known."
    rest = f", besides {spent.unpriced} whose cost is not known" if spent.unpriced else ""
    return f"So far, {spent.replies} replies have used {used}, and cost {dollars(spent.dollars)}{rest}."
