"""The page in a browser, when something stands between it and the server."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.browsing import drop, open_tab, press, reload
from tests.app.proxy import nginx
from tests.app.servers import LOGIN, PATIENCE

pytestmark = pytest.mark.system


def test_a_refused_file_names_the_cause_and_leaves_the_results(page, app, held):
    page.goto(app.link)
    open_tab(page, "Verify")
    shown = page.locator("#verified")
    drop(page, "to-verify", held.first)
    expect(shown).to_contain_text(held.records[0].id)
    for cause, answer in {
        "cannot be reached": lambda route: route.abort("connectionreset"),
        "answered 502": lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
    }.items():
        page.route("**/results/**", answer)
        drop(page, "to-verify", held.photograph)
        expect(shown.locator(".refused")).to_contain_text(re.compile(f"photograph.png: .*{cause}"))
        expect(shown.locator(".offline")).to_contain_text(cause)
        page.unroute("**/results/**")
    drop(page, "to-verify", held.oversized)
    expect(shown.locator(".refused")).to_contain_text("oversized.png: It is over 1 MB")
    expect(shown.locator(".offline")).to_be_hidden()
    expect(shown.locator(".name")).to_have_text(["first.png"])
    page.reload()
    expect(shown.locator(".name")).to_have_text(["first.png"])


def test_what_is_typed_while_the_connection_is_cut_is_kept_once_it_returns(page, app):
    page.goto(app.link)
    open_tab(page, "Ledger")
    expect(page.locator("#records .rows")).to_be_visible()
    page.route("**/results/**", lambda route: route.abort("connectionreset"))
    page.get_by_label("Words").fill("a fox")
    expect(page.locator("#records .offline")).to_be_visible()
    page.unroute("**/results/**")
    reload(page)
    expect(page.get_by_label("Words")).to_have_value("a fox")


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
        assert (cookie["path"][:7], cookie["secure"], cookie["httpOnly"]) == ("/marks/", True, True)
        shown = page.locator("#verified")
        drop(page, "to-verify", held.damaged)
        expect(shown).to_contain_text("Cannot read damaged.png")
        with proxy.stopped():
            drop(page, "to-verify", held.first)
            expect(shown).to_contain_text("first.png: The server cannot be reached")
        drop(page, "to-verify", held.damaged)
        expect(shown).to_contain_text("Cannot read damaged.png")

        with context.new_page() as other:
            other.goto(page.url)
            other.get_by_role("link", name="Sign out").click()
            expect(other.get_by_label("Password")).to_be_visible()
            assert (other.url, context.cookies()) == (page.url.partition("?")[0], [])
        drop(page, "to-verify", held.first)
        expect(shown).to_contain_text("first.png: Your session has ended")
