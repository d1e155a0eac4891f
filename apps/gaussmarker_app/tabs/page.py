"""The page: a heading, the tabs, and what they work with."""

import gradio as gr
from fastapi import APIRouter

from gaussmarker_app.services.limits import MOST_WAITING
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import audit, generate, ledger, mark, stress, verify, views

# Gradio keeps each session's last outputs, by default for 10,000 sessions. No tab needs them.
SESSIONS = 50
TABS = {
    "mark": ("Mark", mark),
    "verify": ("Verify", verify),
    "generate": ("Generate", generate),
    "stress": ("Stress test", stress),
    "audit": ("Audit", audit),
    "ledger": ("Ledger", ledger),
}


def theme() -> gr.themes.Base:
    """The system's fonts, so that none is fetched."""
    sans, mono = (
        [gr.themes.Font(name) for name in names]
        for names in (("system-ui", "sans-serif"), ("ui-monospace", "monospace"))
    )
    return gr.themes.Default(
        primary_hue="blue", neutral_hue="slate", font=sans, font_mono=mono
    ).set(
        button_primary_background_fill="*primary_600",
        button_primary_background_fill_hover="*primary_700",
        body_text_color_subdued="*neutral_500",
        block_info_text_color="*neutral_500",
        checkbox_border_color="*neutral_400",
        checkbox_border_color_dark="*neutral_500",
        input_border_color_dark="*neutral_600",
    )


def build(space: Workspace) -> tuple[gr.Blocks, list[APIRouter]]:
    """With the routes of the tabs' panels."""
    public = space.settings.public
    with gr.Blocks(title="gaussmarker", analytics_enabled=False, fill_width=True) as page:
        views.panel(
            views.render("heading", public=public, has_login=bool(space.settings.login)), "heading"
        )
        if public:
            panels = verify.build(space)
        else:
            panels = []
            with gr.Tabs(overflow_behavior="wrap") as tabs:
                for id, (label, module) in TABS.items():
                    with gr.Tab(label, id=id):
                        panels += module.build(space)
            views.in_address("tab", tabs)
            views.panel(views.render("setup", space=space), "setup")
    space.scratch.registers.extend(page.temp_file_sets)
    page.state_session_capacity = SESSIONS
    # Left unset, the limit would come from an environment variable.
    page.queue(max_size=MOST_WAITING, api_open=False, default_concurrency_limit=1)
    return page, [each.router() for each in panels]
