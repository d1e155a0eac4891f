"""The Audit tab. Drafts and audits are kept on the server, and the page only shows them."""

from typing import Any

import gradio as gr

from gaussmarker_app.services.audit.models import OfferedModels
from gaussmarker_app.services.audit.saved import Audits
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.audit import panels
from gaussmarker_app.tabs.audit.prepare import DRAFTING, Prepare
from gaussmarker_app.tabs.audit.results import REFRESH, Results

NUDGE_SECONDS = 3


def build(space: Workspace, tab: gr.Tab) -> None:
    settings = space.settings
    offered = OfferedModels(settings.vlms, settings.vlm_file, settings.base_url)
    audits = Audits(space.audits, offered, space.running)
    with gr.Tabs(elem_id="audit") as steps:
        with gr.Tab("Prepare", id="prepare"):
            prepare = Prepare(space, offered)
        with gr.Tab("Results", id="results", render_children=True) as second:
            results = Results(audits)

    started, has_opened = gr.Textbox(visible=False), gr.Checkbox(visible=False)

    @panels.explained(prepare.unstarted, "Not started", {started: ""})
    def start(form: str, *chosen: Any) -> dict[Any, Any]:
        draft = prepare.draft(form)
        name = audits.start(draft, prepare.choices(*chosen))
        emptied = {prepare.works: prepare.cards(draft), prepare.consent: False}
        return emptied | {started: name, prepare.unstarted: "", results.trouble: ""}

    @panels.explained(results.trouble, "The works were not copied")
    def use_again(form: str, event: gr.EventData) -> dict[Any, Any]:
        draft = prepare.draft(form)
        draft.save()
        draft.add_saved(audits.open(event.audit).run)
        return {prepare.works: prepare.cards(draft), steps: gr.Tabs(selected="prepare")}

    def open_tab(was_open: bool) -> tuple[Any, bool]:
        """A page that is loaded in mid-run opens on the results."""
        return turned_if(not was_open and audits.live()), True

    def turned_if(is_due: object) -> Any:
        return gr.Tabs(selected="results") if is_due else gr.skip()

    # The new audit is chosen before the results come into view, so that the last is never seen.
    prepare.start.click(
        start,
        [prepare.form, *prepare.options],
        [prepare.works, prepare.consent, prepare.unstarted, results.trouble, started],
        **DRAFTING,
    ).success(inputs=started, **REFRESH).then(turned_if, started, steps, **views.QUIET)
    results.panel.again(
        use_again, prepare.form, [prepare.works, results.trouble, steps], **DRAFTING
    )
    tab.select(open_tab, has_opened, [steps, has_opened], **views.QUIET).then(**REFRESH)
    second.select(**REFRESH)
    # Gradio closes its stream of answers when none is due. An event that is sent at that moment is
    # answered only once another reopens the stream, so empty ones keep following.
    gr.Timer(NUDGE_SECONDS).tick(lambda: None, trigger_mode="multiple", **views.QUIET)
