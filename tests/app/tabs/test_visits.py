"""Every tab after a reload, in a second browser and after a restart: before, during and after its job.

Starting the app is costly, so three visits, one at each stage, share one restart.
"""

import hashlib
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from gaussmarker import Ledger
from tests.app.browsing import (
    add_work,
    another_browser,
    download,
    drop,
    open_tab,
    press,
    reload,
    settle,
    unfold,
)
from tests.app.vlms import KNOWN, TITLE, UNKNOWN, hanging

pytestmark = pytest.mark.system

PANELS = {
    "Mark": "#marked",
    "Verify": "#verified",
    "Generate": "#generated",
    "Stress test": "#stressed",
    "Prepare": "#drafted",
    "Results": "#audited",
    "Ledger": "#records",
}
# By tab, the labels of fields and what is typed into them.
TYPED = {
    "Generate": {"Seed": "7"},
    "Stress test": {"number input for Crop left": "10"},
    "Prepare": {"Limit on the cost": "5", "Training cutoff": "2024-06-30"},
    "Ledger": {"Words": "customer=Lovelace"},
}
# A stress test has ended once each scheme shows its score. The legend alone says "Score" too.
BOTH_SCORES = r"(.*Score [\d.]+, threshold){2}"


def turn_to(page, tab):
    if tab in ("Prepare", "Results"):
        open_tab(page, "Audit")
    open_tab(page, tab)
    return page.locator(f"{PANELS[tab]} .list")


def field(page, label):
    return page.get_by_label(label).locator("visible=true")


def shows(page, screens):
    """Each tab has its words, and the fields that were typed into."""
    for tab, words in screens.items():
        expect(turn_to(page, tab)).to_contain_text(words)
        for label, value in TYPED.get(tab, {}).items():
            expect(field(page, label)).to_have_value(value)


def fill_in(page, stage):
    unfold(page, "Options for the next pictures")
    field(page, "Your own fields").fill(f"stage={stage}")
    for tab, typed in TYPED.items():
        turn_to(page, tab)
        for label, value in typed.items():
            field(page, label).fill(value)
    press(page, "Search")
    turn_to(page, "Prepare")
    page.get_by_label("scripted").uncheck()
    page.get_by_label("priced").check()
    page.get_by_label("Ask from captions").uncheck()


def set_to_work(page, held):
    for tab, zone, file in (
        ("Mark", "to-mark", held.photograph),
        ("Verify", "to-verify", held.first),
    ):
        turn_to(page, tab)
        drop(page, zone, file)
    turn_to(page, "Generate")
    press(page, "Generate")


def start_audit(page, stills, title):
    add_work(page, stills, title)
    press(page, "Start the audit")
    expect(page.locator("#audited")).to_contain_text(title)


def test_each_tab_shows_the_same_wherever_and_whenever_its_address_is_opened(
    browser, app, held, endpoint, stills
):
    def holds(page, screens):
        """A reload comes back to the same tab, and a second browser shows the same."""
        turn_to(page, list(screens)[-1])
        reload(page)
        expect(page.locator(PANELS[list(screens)[-1]])).to_be_visible()
        shows(page, screens)
        with another_browser(browser, app, page.url) as second:
            shows(second, screens)

    with ExitStack() as stack:
        before, during, after = (stack.enter_context(another_browser(browser, app)) for _ in "123")
        found = {"Ledger": "1 to 2 of 2"}

        fill_in(after, "after")
        start_audit(after, stills[KNOWN], TITLE)
        set_to_work(after, held)
        done = found | {
            "Mark": "1 marked",
            "Verify": held.records[0].id,
            "Generate": "1 generated",
            "Stress test": re.compile("Seed 0: cropped to 90% of its width" + BOTH_SCORES, re.S),
            "Prepare": "No work yet",
            "Results": "priced recognises it",
        }
        holds(after, done)
        tabs = "Mark", "Generate", "Stress test"
        expect(turn_to(after, "Stress test")).not_to_contain_text("The work goes on")
        same = done | {tab: turn_to(after, tab).text_content() for tab in tabs}

        fill_in(before, "before")
        add_work(before, stills[UNKNOWN], "Unstarted").locator(".contact input").first.uncheck()
        waiting = found | {
            "Mark": re.compile("next pictures get: stage=before.*No picture yet", re.S),
            "Verify": "No image yet",
            "Generate": "No images yet",
            "Stress test": "cropped to 90% of its width",
            "Results": "No audit is chosen",
            "Prepare": re.compile(r"about 11 frames\s*priced\s*13 queries"),
        }
        holds(before, waiting)

        fill_in(during, "during")
        with ExitStack() as hindrances:
            hindrances.enter_context(hanging(endpoint, after=3))
            start_audit(during, stills[UNKNOWN], "Unfinished")
            hindrances.enter_context(app.stalled())
            set_to_work(during, held)
            turn_to(during, "Prepare")
            drop(during, "to-audit", *stills[KNOWN])
            turn_to(during, "Stress test")
            during.get_by_label("Mirror").check()
            busy = found | {
                "Mark": "1 to go",
                "Verify": "1 to go",
                "Generate": "1 to go",
                "Stress test": re.compile("mirrored.*The work goes on", re.S),
                "Prepare": "It waits for",
                "Results": re.compile("Asking priced.*Unfinished", re.S),
            }
            holds(during, busy)
            settle(during)
            with app.stopped(letting_go=hindrances.close):
                expect(during.locator("#audited .offline")).to_contain_text("cannot be reached")

        # The open pages go on as they are, and their links still lead to the recorded files.
        expect(during.locator("#audited .offline")).to_be_hidden()
        turn_to(after, "Mark")
        with Ledger(held.data / "ledger.db") as ledger:
            [made] = ledger.search(fields={"stage": "after"})
        assert hashlib.sha256(download(after, "Download marked")).hexdigest() == made.file_sha256
        resumed = done | {
            "Stress test": re.compile("mirrored" + BOTH_SCORES, re.S),
            "Prepare": "about 12 frames",
            "Results": re.compile("Unfinished.*(Inconclusive|did not recognise)", re.S),
        }
        for page, screens in (after, same), (during, resumed), (before, waiting):
            reload(page)
            shows(page, screens)
        expect(before.get_by_label("Title or name")).to_have_value("Unstarted")
        with Ledger(held.data / "ledger.db") as ledger:
            assert ledger.count(fields={"stage": "during"}) == 1


def test_two_browsers_on_one_address_follow_each_other_and_others_see_nothing(browser, app, held):
    with another_browser(browser, app) as first, another_browser(browser, app) as stranger:
        expect(turn_to(first, "Verify")).to_contain_text("No image yet")
        with another_browser(browser, app, first.url) as second:
            drop(first, "to-verify", held.second)
            expect(second.locator("#verified")).to_contain_text(held.records[1].id)
            for page in first, second:
                turn_to(page, "Ledger")
            field(first, "Words").fill("a fox")
            field(second, "From").fill("2020")
            for page in first, second:
                expect(field(page, "Words")).to_have_value("a fox")
                expect(field(page, "From")).to_have_value("2020")
        expect(turn_to(stranger, "Verify")).to_contain_text("No image yet")
        first.goto(first.url.partition("?")[0])
        expect(turn_to(first, "Verify")).to_contain_text(held.records[1].id)
