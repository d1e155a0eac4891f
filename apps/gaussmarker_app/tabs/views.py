"""What the tabs share: Gradio's parts, and the templates that all text on the page comes through.

They escape every value. Gradio's Markdown and error toasts would render a user's text as markup.
"""

from collections.abc import Iterable
from typing import Any

import gradio as gr
from gradio.context import Context
from PIL.Image import Image

from disco.models.prices import dollars
from disco.report import FILTERS
from disco.scoring.rules import CAVEAT
from gaussmarker._common import pages
from gaussmarker._common.images import encode_image
from gaussmarker._common.parsing import parse_payload
from gaussmarker.ledger import checked_fields
from gaussmarker.reports import wording
from gaussmarker.reports.previews import shown_marks
from gaussmarker.schemes.keys import Key
from gaussmarker.verification.gathering import beside_others
from gaussmarker_app.services.audit.wording import for_the_page
from gaussmarker_app.services.exhibits import VERDICT
from gaussmarker_app.services.ledger import typed_fields


def _inline(image: Image) -> str:
    """Small pictures and noise stay exact."""
    if max(image.size) <= 256:
        return pages.data_uri(encode_image(image), "image/png")
    return pages.data_uri(encode_image(image, "JPEG", quality=90, subsampling=0), "image/jpeg")


_templates = pages.environment("gaussmarker_app.tabs")
_templates.filters.update(FILTERS, inline=_inline, data_uri=pages.data_uri, chance=wording.chance)
_templates.filters.update(
    in_pixels=wording.in_pixels,
    in_seconds=wording.in_seconds,
    in_words=wording.in_words,
    drawn=wording.drawn,
)
_templates.globals.update(caveat=CAVEAT, states=wording.CREDENTIALS)
_templates.globals.update(dollars=dollars, advice=for_the_page, verdict=VERDICT)
_templates.globals.update(beside_others=beside_others, shown_marks=shown_marks)


def render(template: str, **values: Any) -> str:
    """Lone surrogates, which a record or a file name may hold, are spelt out."""
    text = _templates.get_template(f"{template}.html").render(**values)
    return text.encode(errors="backslashreplace").decode()


def notice(headline: str, meaning: str, tone: str = "empty") -> str:
    return render("notice", headline=headline, meaning=meaning, tone=tone)


def panel(content: str, name: str, **settings: Any) -> gr.HTML:
    return gr.HTML(content, elem_id=name, elem_classes="view", apply_default_css=False, **settings)


def on(trigger: Any, script: str, inputs: Any = None, outputs: Any = None) -> None:
    """Answer one of Gradio's events in the browser alone. Only `/verify` is an endpoint."""
    trigger(None, inputs, outputs, js=script, api_visibility="private", show_progress="hidden")


def in_address(name: str, tabs: gr.Tabs, *triggers: Any) -> None:
    """Name the open tab in the address, and open the one that it names on load and at each trigger."""
    children = [tab for tab in tabs.children if isinstance(tab, gr.Tab)]
    ids = [tab.id for tab in children]
    for tab in children:
        on(tab.select, f"() => gaussmarker.go({{ {name}: '{tab.id}' }})")
    selected = f"{ids}.find(id => id === gaussmarker.named('{name}')) ?? '{ids[0]}'"
    assert Context.root_block
    for trigger in Context.root_block.load, *triggers:
        on(trigger, f"() => ({{ __type__: 'update', selected: {selected} }})", outputs=tabs)


def marking_boxes(keys: Iterable[Key]) -> tuple[gr.Textbox, gr.Textbox]:
    """For a payload, if one of the keys carries any, and for a record's fields."""
    carries = any(key.payload_bits for key in keys)
    return (
        gr.Textbox(label="Payload", info="Your own bytes, in hexadecimal.", visible=carries),
        gr.Textbox(
            label="Your own fields",
            info="Kept in the ledger, one to a line.",
            placeholder="customer=17",
            lines=2,
        ),
    )


def marking(key: Key, payload: str, fields: str) -> tuple[str | None, dict[str, str]]:
    """What those boxes hold: the payload in hex, if there is one, and the fields."""
    parsed = parse_payload(payload).hex() if payload.strip() and key.payload_bits else None
    return parsed, checked_fields(typed_fields(fields))
