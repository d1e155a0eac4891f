"""What a visitor does on the page."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.app.servers import PATIENCE


@contextmanager
def another_browser(browser, server, address=None):
    """It shares nothing with any other. It is let in, and then opens `address`, if one is given."""
    with browser.new_context() as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.request.get(server.link)
        page = context.new_page()
        page.goto(address or server.link)
        yield page


def _await_widgets(page, shown):
    """Gradio gives widgets their values again up to two frames after it first shows them."""
    expect(shown.locator("visible=true").first).to_be_visible()
    for _ in range(3):
        page.evaluate("new Promise(requestAnimationFrame)")


def open_tab(page, name):
    tab = page.get_by_role("tab", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-selected", "true")  # The last tab's list has gone.
    _await_widgets(page, page.locator(".list > *"))


def unfold(page, heading):
    button = page.get_by_role("button", name=heading)
    button.click()
    _await_widgets(page, button.locator("..").locator("label"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def drop(page, zone, *paths):
    """Into a zone that is in view, as a visitor's must be."""
    expect(page.locator(f"#{zone}")).to_be_visible()
    page.locator(f"#{zone} input[type=file]").set_input_files(paths)


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("link", name=label).or_(page.get_by_role("button", name=label)).click()
    return Path(started.value.path()).read_bytes()


def settle(page):
    """Wait until the server has all that was typed and pressed, and a reload would not ask first."""
    page.wait_for_function("() => dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def reload(page):
    settle(page)
    page.reload()


def add_work(page, paths, title):
    """Gives its card."""
    cards = page.locator("#drafted .work")
    expect(page.locator("#drafted .list > *").first).to_be_visible()
    card = cards.nth(cards.count())
    drop(page, "to-audit", *paths)
    card.get_by_label("Title or name").fill(title)
    return card
