"""The page in a browser, when something stands between it and the server."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.browsing import drop, open_tab, press
from tests.app.proxy import nginx
from tests.app.servers import LOGIN, PATIENCE

pytestmark = pytest.mark.system


def test_the_page_reconnects_after_a_cut_connection(page, app, held):
    page.goto(app.link)
    page.route("**/gradio_api/queue/**", lambda route: route.abort("connectionreset"))
    with page.expect_event("load"):  # Gradio reloads once the server answers it again.
        open_tab(page, "Ledger")
    page.unroute("**/gradio_api/queue/**")
    open_tab(page, "Verify")
    drop(page, "to-verify", held.second)
    expect(page.locator("#verified")).to_contain_text(held.records[1].id)


def test_a_refused_file_names_the_cause_and_takes_the_last_verdict_away(page, app, held):
    page.clock.install()
    page.goto(app.link)
    open_tab(page, "Verify")
    shown = page.locator("#verified")
    for cause, answer in {
        "cannot be reached": lambda route: route.abort("connectionreset"),
        "answered 502": lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
    }.items():
        drop(page, "to-verify", held.first)
        expect(shown).to_contain_text(held.records[0].id)
        page.route("**/results/**", answer)
        drop(page, "to-verify", held.photograph)
        expect(shown.locator(".refused")).to_contain_text(re.compile(f"photograph.png: .*{cause}"))
        expect(shown.locator(".card")).to_have_count(0)
        page.unroute("**/results/**")
    page.reload()
    expect(shown).to_contain_text("No image yet")

    page.route("**/results/**", lambda route: route.request.method == "GET" or route.fallback())
    with page.expect_request(lambda request: "results" in request.url and request.method == "GET"):
        drop(page, "to-verify", held.second)
    page.clock.fast_forward(31_000)
    expect(shown.locator(".offline")).to_contain_text("does not answer")
    page.unroute("**/results/**")
    expect(shown).to_contain_text(held.records[1].id)
    expect(shown.locator(".offline")).to_be_hidden()


def test_under_a_sub_path_a_cut_connection_and_an_ended_session_are_each_named(
    browser, guarded, held, tmp_path
):
    with (
        nginx(tmp_path, guarded.url) as proxy,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.goto(f"{proxy.sub_path}/")
        page.get_by_label("Username").fill(LOGIN[0])
        page.get_by_label("Password").fill(LOGIN[1])
        press(page, "Login")
        open_tab(page, "Verify")
        [cookie] = context.cookies()
        assert re.fullmatch("/marks/at-[0-9a-f]{16}", cookie["path"])
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
        shown = page.locator("#verified")
        drop(page, "to-verify", held.damaged)
        expect(shown).to_contain_text("Cannot read damaged.png")
        with proxy.stopped():
            drop(page, "to-verify", held.first)
            expect(shown).to_contain_text("first.png: The server cannot be reached")
            expect(shown).not_to_contain_text("damaged.png")
        drop(page, "to-verify", held.damaged)
        expect(shown).to_contain_text("Cannot read damaged.png")

        with context.new_page() as other:
            other.goto(page.url)
            other.get_by_role("link", name="Sign out").click()
            expect(other.get_by_label("Password")).to_be_visible()
            assert (other.url, context.cookies()) == (page.url, [])
        drop(page, "to-verify", held.first)
        expect(shown).to_contain_text("first.png: Your session has ended")
        expect(shown).not_to_contain_text("damaged.png")
        open_tab(page, "Ledger")  # Its calls go through Gradio's queue.
        expect(page.get_by_text(re.compile(r"^\s*Your session has ended")).first).to_be_visible()
