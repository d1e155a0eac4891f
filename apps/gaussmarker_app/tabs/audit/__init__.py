"""The Audit tab: works are reviewed under Prepare, and a saved audit is shown under Results."""

import gradio as gr

from gaussmarker_app.services.audit.drafts import draft_jobs
from gaussmarker_app.services.audit.models import OfferedModels
from gaussmarker_app.services.audit.saved import Audits
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.audit.prepare import Drafted
from gaussmarker_app.tabs.audit.results import Audited
from gaussmarker_app.tabs.panel import Panel


def build(space: Workspace) -> list[Panel]:
    settings = space.settings
    offered = OfferedModels(settings.vlms, settings.vlm_file, settings.base_url)
    audits = Audits(space.audits, offered, space.asking)
    drafted = Drafted(space, audits, draft_jobs(space.audits, space.sampling))
    audited = Audited(space, audits, drafted.jobs)
    with gr.Tabs(elem_id="audit") as steps:
        with gr.Tab("Prepare", id="prepare"):
            drafted.lay_out()
        with gr.Tab("Results", id="results"):
            audited.place(shows_audit=True)
    views.in_address("step", steps, drafted.element.select, audited.element.select)
    return [drafted, audited]
