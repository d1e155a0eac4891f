"""The public page, in a real browser. Each test is another visitor, as a proxy would report them."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.browsing import another_browser, drop, press

pytestmark = pytest.mark.system


def test_a_link_shows_its_results_and_takes_none_of_its_readers_files(browser, page, public, held):
    page.set_extra_http_headers({"X-Forwarded-For": "203.0.113.1"})
    page.goto(public.url)
    shown = page.locator("#verified")
    expect(shown).to_contain_text("No picture yet")
    assert (page.get_by_role("tab").count(), "visit" in page.url) == (0, False)
    drop(page, "to-verify", *[held.oversized] * 6, held.first)
    expect(shown).to_contain_text("one of this site's pictures, unchanged")
    expect(shown.locator(".refused p")).to_have_text(
        "oversized.png and 5 more: It is over 1 MB; save a smaller copy."
    )
    with another_browser(browser, public, page.url) as reader:
        reader.set_extra_http_headers({"X-Forwarded-For": "203.0.113.2"})
        expect(reader.locator("#verified")).to_contain_text(held.records[0].id)
        drop(reader, "to-verify", held.moved, held.trace, held.photograph)
        tally = "1 suspicious 1 uncertain 1 with no mark found"
        expect(reader.locator(".tally")).to_have_text(tally)
        assert reader.url != page.url
        words = reader.locator("body").inner_text()
    assert not re.search("credential|pilot|payload|ledger|key|p-value|trust list", words, re.I)
    page.reload()
    expect(shown.locator(".name")).to_have_text(["first.png"])


def test_fifty_files_wait_their_turn_under_one_line_and_clear_clears(page, public, held):
    def as_visitor(number):
        page.set_extra_http_headers({"X-Forwarded-For": f"203.0.113.{number}"})

    as_visitor(3)
    page.clock.install()
    page.goto(public.url)
    shown = page.locator("#verified")
    drop(page, "to-verify", *[held.damaged] * 50)
    expect(shown.locator(".unsent p")).to_contain_text(
        [re.compile(r"damaged.png and \d+ more. The limit is 5 images a minute, so they are sent")]
    )
    expect(shown.locator(".tally")).to_have_text("5 not read")
    as_visitor(4)  # To the server, that is as good as a minute later.
    page.clock.fast_forward(61_000)
    expect(shown.locator(".tally")).to_have_text("10 not read")
    expect(shown.locator(".unsent")).to_contain_text("damaged.png and 39 more. The limit")
    expect(shown.locator(".refused")).to_be_hidden()
    with public.http(headers={"X-Forwarded-For": "203.0.113.4"}) as http:
        spent = [http.post("/gradio_api/upload", content=b"-").status_code for _ in range(20)]
    assert spent[-1] == 429
    press(page, "Clear the list")
    expect(shown).to_contain_text("No picture yet")
    expect(shown.locator(".unsent")).to_be_hidden()
    page.reload()
    expect(shown).to_contain_text("No picture yet")


@pytest.mark.parametrize(
    ("event", "part"),
    [("DragEvent('drop'", "dataTransfer"), ("ClipboardEvent('paste'", "clipboardData")],
)
def test_a_file_may_be_dropped_or_pasted_anywhere(page, public, event, part):
    page.set_extra_http_headers({"X-Forwarded-For": "203.0.113.5"})
    page.goto(public.url)
    expect(page.locator("#verified")).to_contain_text("No picture yet")
    page.evaluate(
        f"""const files = new DataTransfer();
        files.items.add(new File(["no picture"], "given.png"));
        document.body.dispatchEvent(new {event}, {{ {part}: files, bubbles: true }}))"""
    )
    expect(page.locator("#verified .card")).to_contain_text("Cannot read given.png")
