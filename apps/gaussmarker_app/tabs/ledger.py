"""The Ledger tab."""

import time

import gradio as gr
from pydantic import BaseModel

from gaussmarker.errors import UserError
from gaussmarker.ledger import fingerprint
from gaussmarker.reports.wording import counted
from gaussmarker_app.services.ledger import PAGE, Erased, Search, find_records, found_to_erase
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.panel import Answer, Call, Panel, View, note


class Values(BaseModel):
    """The boxes, and the search that is on screen, which changes only when Search is pressed."""

    text: str
    since: str
    until: str
    searched: Search = Search()
    number: int = 0


class Records(Panel):
    """A large ledger is slow to search, so it is read only when a page opens the tab or asks."""

    def __init__(self, space: Workspace) -> None:
        super().__init__(space, "records")
        self._asked = 0.0
        self.actions |= {
            "search": self._search,
            "turn": self._turn,
            "erase": self._erase_one,
            "erase_found": self._erase_found,
        }

    def stamp(self, view: View) -> object:
        return view.values.get("searched"), view.values.get("number"), self._asked

    def draw(self, view: View) -> str:
        values = view.read(Values)
        try:
            page = find_records(self.space.ledger, values.searched, values.number)
        except UserError as error:
            return views.notice("The ledger was not searched", str(error), "error")
        rows = [(record, fingerprint.thumbnail(record.fingerprint)) for record in page.records]
        first = page.number * PAGE + 1
        return self.render(view, page=page, rows=rows, first=first, search=values.searched)

    def _search(self, call: Call) -> None:
        typed = call.read(Values).model_dump(include={"text", "since", "until"})
        call.visit.edit(self.name, {"searched": typed, "number": 0})
        self._asked = time.time()

    def _turn(self, call: Call) -> None:
        call.visit.edit(self.name, {"number": int(call.key) if call.key.isdecimal() else 0})

    def _erase_found(self, call: Call) -> Answer:
        values = call.read(Values)
        self._asked = time.time()  # If the records have changed, the page is to show how.
        found = found_to_erase(self.space.ledger, values.searched, values.number, call.key)
        return self._erase(call, found)

    def _erase_one(self, call: Call) -> Answer:
        record = self.space.ledger.find(call.key)
        return self._erase(call, {call.key: record.fields if record else {}})

    def _erase(self, call: Call, erased: Erased) -> Answer:
        """A search that found only these records is forgotten too, since it may name a customer."""
        searched = call.read(Values).searched
        count = self.space.ledger.delete(erased)
        self._asked = time.time()
        for forget in self.space.after_erasing:
            forget(erased)
        if not find_records(self.space.ledger, searched).total:
            call.visit.reset(self.name, "text", "since", "until", "searched", "number")
        return note(f"Erased {counted(count, 'record')}.")


def build(space: Workspace) -> list[Panel]:
    panel = Records(space)
    with gr.Row():
        text, since, until = (
            gr.Textbox(label=label, placeholder=example, max_lines=1, scale=scale, min_width=least)
            for label, example, scale, least in (
                (
                    "Words, a file's name, a field, an id or a payload",
                    "red fox customer=17",
                    3,
                    280,
                ),
                ("From", "May 2026", 1, 130),
                ("Until", "yesterday", 1, 130),
            )
        )
    search = gr.Button("Search", variant="primary", elem_classes="short")
    panel.place()
    panel.keep(text=text, since=since, until=until)
    panel.press_on("search", search.click, text.submit, since.submit, until.submit)
    return [panel]
