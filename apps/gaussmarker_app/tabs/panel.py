"""A panel: the part of a tab that the server draws from a visit, with its drop zone and actions.

The widgets are Gradio's, but its events only run panel.js, which calls the routes here. Gradio's
own calls would not serve: a queued one is lost if it is sent as the stream of answers closes, others
arrive in any order, and after one cut connection it drops every event and reloads the page. Its
uploads take no file while one is on its way, and name no cause when they fail.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import gradio as gr
from fastapi import APIRouter, File, Form, Request, Response, UploadFile
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel, JsonValue, ValidationError

from gaussmarker._common.pages import data_uri
from gaussmarker.errors import UserError
from gaussmarker_app.services.audit.wording import cause_of
from gaussmarker_app.services.jobs import Jobs, Upload
from gaussmarker_app.services.limits import MB, RateLimitError, UnavailableError
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views

V = TypeVar("V", bound=BaseModel)

UNSTORED = {"Cache-Control": "no-store"}
UNREADABLE = "The server cannot read this page's fields; check them, or reload the page."
# How long a page waits before it asks again.
BUSY_MS, IDLE_MS, PUBLIC_IDLE_MS = 500, 2000, 60_000


@dataclass(frozen=True)
class View:
    """What a page's address names. `values` has each of the panel's fields, by its name."""

    visit: Visit
    values: dict[str, Any]
    audit: str = ""

    def read(self, form: type[V]) -> V:
        try:
            return form.model_validate(self.values)
        except ValidationError:
            raise UserError(UNREADABLE) from None


@dataclass(frozen=True)
class Call(View):
    """An upload, or a press of a button. Its `values` are those that were on screen then.

    Attributes:
        key: The button's `data-key`, which says what it acts on.
        opens_batch: Nothing else was on its way when these files were chosen.
        caller: The address that it came from.
    """

    key: str = ""
    uploads: Sequence[Upload] = ()
    opens_batch: bool = False
    caller: str = ""

    @property
    def upload(self) -> Upload:
        if len(self.uploads) != 1:
            raise UserError("This takes one file at a time; choose one.")
        return self.uploads[0]


class _Sent(BaseModel):
    key: str = ""
    values: dict[str, JsonValue] = {}
    opens_batch: bool = False


Answer = dict[str, Any] | None
Action = Callable[[Call], Answer]


def note(sentence: str) -> Answer:
    """The page says why nothing had to be done. That is no error."""
    return {"note": sentence}


def address(**named: str) -> Answer:
    """The page turns to another tab, step or audit."""
    return {"address": named}


def download(name: str, data: bytes, media_type: str) -> Answer:
    return {"download": {"download": name, "href": data_uri(data, media_type)}}


class Panel:
    """`name` is that of its element, its routes and its template. Subclasses say what it shows.

    Attributes:
        lists: The kinds of job that it shows, whose files its page may fetch.
        actions: By the `data-action` of a button, or "upload".
    """

    def __init__(self, space: Workspace, name: str, *lists: Jobs[Any, Any]) -> None:
        self.space, self.name, self.lists = space, name, lists
        self.actions: dict[str, Action] = {} if space.settings.public else {"edit": self._edit}
        self._widgets: dict[str, Any] = {}
        self._most_mb = 0
        self._script = f"gaussmarker.panels.{name}"
        self._launch = secrets.token_hex(8)  # After a restart, keys and models may be others.

    def draw(self, view: View) -> str:
        raise NotImplementedError

    def progress(self, view: View) -> list[object]:
        """How each piece of unfinished work is getting on. While there is any, pages ask often."""
        listed = [job for jobs in self.lists for job in jobs.listed(view.visit)]
        return [(job.id, job.activity.percent) for job in listed if not job.is_finished]

    def stamp(self, view: View) -> object:
        """It changes when anything that `draw` shows does, besides the progress."""
        return view.values, [jobs.stamp(view.visit) for jobs in self.lists]

    def render(self, view: View, template: str = "", **values: Any) -> str:
        base = f"results/{self.name}/{view.visit.folder.name}"
        return views.render(template or self.name, base=base, **values)

    def place(self, *, shows_audit: bool = False) -> None:
        """Lay it out here. Its element's `select` event comes when an action changes the address.

        Args:
            shows_audit: What it shows depends on the audit that the address names.
        """
        is_public = self.space.settings.public
        settings = json.dumps({"name": self.name, "isPublic": is_public, "showsAudit": shows_audit})
        script = f"{self._script} = new gaussmarker.Panel(element, trigger, {settings})"
        self.element = views.panel(views.render("panel"), self.name, js_on_load=script)

    def place_zone(
        self, name: str, advice: str, *, each: bool = False, most: int = 1, mb: int = 0
    ) -> None:
        """Lay out its drop zone.

        Args:
            each: It takes any number of files, and each is an upload of its own.
            most, mb: The files and the megabytes in one upload. By default, those of one image.
        """
        self._most_mb = mb or self.space.settings.image_mb
        limits = {"each": each, "most": most, "mb": self._most_mb}
        views.panel(views.render("zone", panel=self.name, advice=advice, **limits), name)

    def keep(self, **widgets: Any) -> None:
        """Keep these widgets' values with the visit, as fields of the keywords' names."""
        self._widgets = widgets
        firsts = {name: json.dumps(_first(widget)) for name, widget in widgets.items()}
        for name, widget in widgets.items():  # A box's `input` event misses text that is pasted.
            changed = f"value => {self._script}.changed('{name}', value, {firsts[name]})"
            views.on(widget.change, changed, widget)
        # The script sends `edit` after each drawing.
        restored = ", ".join(f"{self._script}.restored('{x}', {firsts[x]})" for x in widgets)
        views.on(self.element.edit, f"() => [{restored}]", outputs=list(widgets.values()))

    def press_on(self, action: str, *triggers: Any) -> None:
        """Have Gradio's buttons and boxes call one of the actions."""
        for trigger in triggers:
            views.on(trigger, f"() => {self._script}.press('{action}')")

    def _edit(self, call: Call) -> None:
        call.visit.edit(self.name, call.values)

    def _completed(self, values: dict[str, Any]) -> dict[str, Any]:
        """A widget has its first value where it has no other, or one that it no longer offers."""
        completed = dict(values)
        for name, widget in self._widgets.items():
            if name not in values or not _offers(widget, values[name]):
                completed[name] = _first(widget)
        return completed

    def _drawing(self, visit: str, audit: str = "", stamp: str = "") -> Response:
        """It has no HTML if the page shows this very `stamp`."""
        try:
            seen = self.space.visits.seen(visit)
            view = View(seen, self._completed(seen.values(self.name)), audit)
            progress = self.progress(view)
            state = self._launch, progress, self.stamp(view)
            now = hashlib.sha256(repr(state).encode()).hexdigest()
            html = None if now == stamp else self.draw(view)
        except (UserError, OSError) as error:
            return self._refusal(error)
        idle = PUBLIC_IDLE_MS if self.space.settings.public else IDLE_MS
        pause = BUSY_MS if progress else idle
        drawing = {"html": html, "stamp": now, "values": view.values, "pause": pause}
        return JSONResponse(drawing, headers=UNSTORED)

    def _act(
        self,
        visit: str,
        action: str,
        request: Request,
        fields: Annotated[str, Form()] = "{}",
        files: Annotated[list[UploadFile] | None, File()] = None,
    ) -> Response:
        if action not in self.actions:
            return PlainTextResponse("The page is out of date; reload it.", 404)
        try:
            if sum(each.size or 0 for each in files or ()) > self._most_mb * MB:
                raise UserError(f"It is over {self._most_mb:,} MB; save a smaller copy.")
            sent = _Sent.model_validate_json(fields)
            call = Call(
                self.space.visits.seen(visit),
                sent.values if action == "edit" else self._completed(sent.values),
                key=sent.key,
                uploads=[Upload(each.filename or "", each.file) for each in files or ()],
                opens_batch=sent.opens_batch,
                caller=request.client.host if request.client else "",
            )
            return JSONResponse(self.actions[action](call) or {}, headers=UNSTORED)
        except ValidationError:
            return PlainTextResponse(UNREADABLE, 400)
        except (UserError, OSError) as error:
            return self._refusal(error)

    def _refusal(self, error: UserError | OSError) -> Response:
        if isinstance(error, RateLimitError):
            return PlainTextResponse(str(error), 429, {"Retry-After": str(error.seconds)})
        if isinstance(error, OSError) and self.space.settings.public:  # It names our folders.
            return PlainTextResponse(str(UnavailableError()), 503)
        return PlainTextResponse(cause_of(error).encode(errors="backslashreplace"), 400)

    def _file(self, visit: str, job: str, file: str) -> Response:
        for jobs in self.lists:
            made = self.space.visits.seen(visit).folder / jobs.name / job / "made"
            if job.isalnum() and made.is_dir() and file in os.listdir(made):
                return FileResponse(made / file, headers=UNSTORED)
        return PlainTextResponse("This file is no longer kept; make it again.", 404)

    def router(self) -> APIRouter:
        router = APIRouter(prefix=f"/results/{self.name}/{{visit}}")
        router.add_api_route("", self._drawing)
        router.add_api_route("/{action}", self._act, methods=["POST"])
        router.add_api_route("/{job}/{file}", self._file)
        return router


def _first(widget: Any) -> Any:
    return "" if widget.value is None else widget.value


def _offers(widget: Any, value: Any) -> bool:
    """After a restart with other keys or models, a widget may be hidden or have other choices."""
    if not widget.visible:
        return False
    if not hasattr(widget, "choices"):
        return True
    offered = [each for _, each in widget.choices]
    if isinstance(widget, gr.CheckboxGroup):
        return isinstance(value, list) and all(each in offered for each in value)
    return value in offered
