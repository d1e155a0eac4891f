"""A saved audit: its progress while it is asked, and then its verdicts, rulings and report."""

import time
from functools import partial
from typing import Any

from gaussmarker_app.services.audit.drafts import Taken, copy_works
from gaussmarker_app.services.audit.saved import Audits, unanswered
from gaussmarker_app.services.audit.wording import cause_of
from gaussmarker_app.services.jobs import Jobs
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs.panel import Answer, Call, Panel, View, address, download


def _typed(call: Call, name: str, group: str) -> dict[str, Any]:
    """An audit's fields are named `AUDIT/GROUP/FIELD`, and are there only once they are edited."""
    start = f"{name}/{group}/"
    return {x.removeprefix(start): call.values[x] for x in call.values if x.startswith(start)}


class Audited(Panel):
    """It shows the audit that the address names, and no other. A button's key names its audit."""

    def __init__(self, space: Workspace, audits: Audits, drafts: Jobs[Any, Taken]) -> None:
        super().__init__(space, "audited")
        self._audits, self._drafts = audits, drafts
        self.actions |= {
            "stop": lambda call: audits.stop(call.key),
            "resume": lambda call: self._ask(call, call.key, 0),
            "ask_again": self._ask_again,
            "rule": self._rule,
            "html": partial(self._report, pdf=False),
            "pdf": partial(self._report, pdf=True),
            "use_again": self._use_again,
        }

    def progress(self, view: View) -> list[object]:
        return [time.monotonic()] if view.audit in self._audits.live() else []

    def stamp(self, view: View) -> object:
        live = list(self._audits.live())
        files = [] if view.audit in live else self._audits.stamp(view.audit)
        return view.audit, self._audits.names(), live, files

    def draw(self, view: View) -> str:
        audits, name = self._audits, view.audit
        live = audits.live()
        page = partial(
            self.render, view, "audit/results", names=audits.names(), live=live, name=name
        )
        if not name or name in live:
            return page(failure=None, now=time.monotonic())
        try:
            saved, attempt = audits.open(name), audits.last_attempt(name)
            report = saved.report()
            about = {"attempt": attempt, "unanswered": unanswered(report)}
            return page(failure=None, saved=saved, report=report, **about)
        except Exception as error:
            return page(failure=cause_of(error))

    def _ask(self, call: Call, name: str, after_round: int) -> None:
        """The limit on the cost stays as it was, unless it has been edited."""
        self._audits.open(name)
        typed, last = _typed(call, name, "asking"), self._audits.last_attempt(name)
        max_cost = str(typed.get("max_cost", last.typed_limit))
        self._audits.resume(name, max_cost, typed.get("consent") is True, after_round=after_round)
        call.visit.reset(self.name, f"{name}/asking/")

    def _ask_again(self, call: Call) -> None:
        """The key has the round that was on screen, a space, and the audit's name."""
        round, _, name = call.key.partition(" ")
        if round.isdecimal():
            self._ask(call, name, int(round))

    def _rule(self, call: Call) -> None:
        name = call.key
        self._audits.rule(name, _typed(call, name, "ruling"), _typed(call, name, "note"))
        call.visit.reset(self.name, f"{name}/ruling/", f"{name}/note/")

    def _report(self, call: Call, *, pdf: bool) -> Answer:
        typed = _typed(call, call.key, "report")
        matter, author = (str(typed.get(each, "")) for each in ("matter", "author"))
        report = self._audits.open(call.key).report(matter, author)
        if pdf:
            return download("audit.pdf", report.pdf(), "application/pdf")
        return download("audit.html", report.page(), "text/html")

    def _use_again(self, call: Call) -> Answer:
        run = self._audits.open(call.key).run
        copy_works(self._drafts, call.visit, self._audits.folder, run)
        if run.cutoff:
            call.visit.edit(self._drafts.name, {"cutoff": str(run.cutoff)})
        return address(step="prepare")
