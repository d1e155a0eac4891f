"""Mark, Verify, Generate, Stress test and Ledger, in a real browser."""

import hashlib
import io
import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from gaussmarker import Key, Ledger
from tests.app.browsing import download, drop, open_tab, press, reload, settle, unfold
from tests.app.servers import LOGIN, MARKUP
from tests.ledger.samples import record
from tests.video.footage import film, pan

pytestmark = pytest.mark.system


def test_a_photograph_is_marked_and_found_again_in_a_screenshot(page, app, held, tmp_path):
    page.goto(app.link)
    unfold(page, "Options for the next pictures")
    page.get_by_label("number input for Strength").fill("1.5")
    page.get_by_label("WebP", exact=True).check()
    page.get_by_label("None", exact=True).check()
    drop(page, "to-mark", held.photograph, held.damaged)
    file, marked = download(page, "Download marked"), page.locator("#marked")
    expect(marked.locator(".tally")).to_have_text("1 marked, 1 failed")
    expect(marked).to_contain_text("Cannot read damaged.png")
    drop(page, "to-mark", held.photograph)
    expect(marked.locator(".noted")).to_contain_text("photograph.png is listed already")
    with Ledger(held.data / "ledger.db") as ledger:
        digest = hashlib.sha256(file).hexdigest()
        [made] = [each for each in ledger.stream() if each.file_sha256 == digest]
    [job] = held.data.glob(f"visits/{re.search('visit=([^&]+)', page.url)[1]}/marked/*/made/*.webp")
    asked = json.loads(job.parent.with_name("job.json").read_text())["request"]
    assert (job.read_bytes(), asked["strength"], asked["metadata"]) == (file, 1.5, "none")
    after = page.get_by_alt_text("After", exact=True)
    after.scroll_into_view_if_needed()
    after.evaluate("picture => picture.decode()")
    page.screenshot(path=tmp_path / "screen.png")
    open_tab(page, "Verify")
    drop(page, "to-verify", tmp_path / "screen.png")
    expect(page.locator("#verified")).to_contain_text(made.id)
    expect(page.locator("#verified")).to_contain_text("Region")


def test_a_video_is_marked_and_its_frame_and_span_are_shown(page, app, tmp_path):
    page.goto(app.link)
    drop(page, "to-mark", film(tmp_path / "clip.mp4", pan()))
    (tmp_path / "copy.mp4").write_bytes(download(page, "Download marked"))
    open_tab(page, "Verify")
    drop(page, "to-verify", tmp_path / "copy.mp4")
    expect(page.locator("#verified")).to_contain_text("0.0 to 1.0 s")
    page.get_by_alt_text("The frame at 0.5 s").evaluate("picture => picture.decode()")


def test_a_download_is_the_recorded_file_and_its_edit_names_the_same_record(
    page, app, held, tmp_path
):
    page.goto(app.link)
    open_tab(page, "Generate")
    seed, generated = page.get_by_label("Seed").first, page.locator("#generated")
    page.get_by_label("Your own fields").last.fill("order=42")
    with app.stalled():
        page.get_by_role("button", name="Generate").dblclick()
        expect(generated).to_contain_text("1 to go")
        press(page, "Generate")
        settle(page)
    expect(generated.locator(".tally")).to_have_text("1 generated")
    expect(generated.locator(".banner:visible")).to_have_count(0)
    seed.fill("seven")
    press(page, "Generate")
    expect(generated.locator(".refused")).to_contain_text("write one like 7")
    file = download(page, "Download marked")
    with Ledger(held.data / "ledger.db") as ledger:
        [made] = ledger.search(fields={"order": "42"})
    assert hashlib.sha256(file).hexdigest() == made.file_sha256
    assert page.get_by_alt_text("Marked", exact=True).bounding_box()["width"] > 4 * made.width

    (tmp_path / "same.png").write_bytes(file)
    edited = Image.open(io.BytesIO(file)).resize((96, 96)).rotate(90)
    edited.save(tmp_path / "edited.jpg", quality=90)
    open_tab(page, "Verify")
    drop(page, "to-verify", tmp_path / "same.png", tmp_path / "edited.jpg")
    expect(page.locator("#verified .tally")).to_have_text("2 marked")
    cards = page.locator("#verified .card")
    same, edit = cards.all_inner_texts()
    assert "the recorded image, unchanged" in same
    assert "from a signer on the trust list" in same
    assert "an edit of a recorded image" in edit
    assert re.search(r"Turned (89|90|91)°", edit)
    assert made.id in same
    assert made.id in edit
    full = download(page, "With private prompts and fields").decode()
    discreet = download(page, "Download the evidence report").decode()
    assert made.id in discreet
    assert "<th>order</th>" in full
    assert "<th>order</th>" not in discreet


def test_a_batch_outlasts_a_reload_takes_more_files_and_lists_the_worst_first(page, app, held):
    page.goto(app.link)
    open_tab(page, "Verify")
    tally = page.locator("#verified .tally")
    with app.stalled():
        drop(page, "to-verify", held.first, held.photograph)
        expect(tally).to_have_text("2 to go")
        reload(page)
        expect(tally).to_have_text("2 to go")
        drop(page, "to-verify", held.damaged, held.oversized, held.trace)
        drop(page, "to-verify", held.moved)
        expect(tally).to_have_text("5 to go")
    expect(tally).to_have_text("1 suspicious 1 uncertain 1 not read 1 marked 1 with no mark found")
    expect(page.locator("#verified .refused")).to_contain_text("oversized.png: It is over 1 MB")
    banners = page.locator("#verified .card .banner")
    moved, trace, damaged, match, photograph = banners.all_inner_texts()
    assert "on different content" in moved
    assert "the pilot alone" in trace
    assert "Cannot read damaged.png: it is damaged" in damaged
    assert "the recorded image, unchanged" in match
    assert "does not mean not generated" in photograph
    fills = banners.evaluate_all("all => all.map(each => getComputedStyle(each).backgroundColor)")
    signs = banners.locator(".sign").all_inner_texts()
    for looks in fills, signs:
        assert len({looks[index] for index in (0, 1, 3, 4)}) == 4
    drop(page, "to-verify", held.second)
    expect(page.locator("#verified .name")).to_have_text(["second.png"])


def test_the_stress_test_follows_its_sliders_and_takes_a_picture(page, app, held):
    page.goto(app.link)
    open_tab(page, "Stress test")
    shown, cards = page.locator("#stressed"), page.locator("#stressed .schemes .card")
    expect(cards).to_contain_text(["threshold 6"] * 2)
    expect(cards.first).to_contain_text("Found, with its payload")
    assert (cards.first.locator("img").count(), cards.last.locator(".match").count()) == (3, 0)
    drop(page, "to-stress", held.photograph)
    page.get_by_label("Mirror").check()
    expect(shown.locator(".tally")).to_have_text("photograph.png: mirrored")
    expect(cards).to_contain_text([re.compile("Found, with its payload.*mirrored")])
    page.get_by_label("number input for Rotate").fill("270")
    expect(shown).to_contain_text("runs from -180 to 180")
    expect(cards).to_have_count(0)
    for name, value in ("Rotate", "0"), ("Crop left", "30"), ("Crop bottom", "10"):
        page.get_by_label(f"number input for {name}").fill(value)
    expect(shown.locator(".tally")).to_contain_text("70% of its width and 90% of its height")
    expect(cards).to_contain_text(["Found, with its payload"])
    for name, value in ("Rotate", "40"), ("Crop left", "70"), ("JPEG", "5"), ("Blur", "4"):
        page.get_by_label(f"number input for {name}").fill(value)
    expect(cards).to_contain_text(["Lost"])


def test_the_ledger_is_searched_paged_and_erased_from(page, app, held):
    like = {"fingerprint": held.records[0].fingerprint, "fields": {"batch": "paged"}}
    with Ledger(held.data / "ledger.db") as ledger:
        ledger.add(
            [
                record(number, prompt=f"fox {number}.{' far' * 600} end", **like)
                for number in range(12)
            ]
        )
    page.goto(app.link)
    open_tab(page, "Ledger")
    found = page.locator("#records")
    expect(found).to_contain_text("Lovelace")
    page.get_by_label("Words").fill("batch=paged")
    press(page, "Search")
    expect(found).to_contain_text("1 to 10 of 12")
    page.get_by_label("Words").fill("fox far")
    page.get_by_label("Words").press("Enter")
    expect(found).to_contain_text("1 to 10 of 12 matching “fox far”")
    press(page, "Older")
    expect(found.locator("li b")).to_contain_text(["fox 1.", "fox 0."])
    found.get_by_text("The whole record").first.click()
    expect(found.get_by_text("far end").first).to_be_visible()
    page.on("dialog", lambda question: question.accept())
    found.get_by_role("button", name="Erase this record").first.click()
    expect(found).to_contain_text("11 to 11 of 11")
    press(page, "Erase all 11")
    expect(found).to_contain_text(re.compile("Erased 11 records.*Lovelace", re.S))
    expect(page.get_by_label("Words")).to_have_value("")


def test_an_erased_record_leaves_the_other_tabs_and_the_disk(page, app, held, tmp_path):
    page.goto(app.link)
    page.on("dialog", lambda question: question.accept())
    open_tab(page, "Generate")
    page.get_by_label("Your own fields").last.fill("customer=Forgotten")
    press(page, "Generate")
    (tmp_path / "made.png").write_bytes(download(page, "Download marked"))
    open_tab(page, "Verify")
    drop(page, "to-verify", tmp_path / "made.png")
    expect(page.locator("#verified")).to_contain_text("Forgotten")
    open_tab(page, "Ledger")
    page.get_by_label("Words").fill("customer=Forgotten")
    press(page, "Search")
    expect(page.locator("#records")).to_contain_text("1 to 1 of 1")
    page.get_by_text("The whole record").click()
    press(page, "Erase this record")
    expect(page.locator("#records")).to_contain_text("Erased 1 record")
    for tab, panel, words in (
        ("Verify", "#verified", "None in"),
        ("Generate", "#generated", "No im"),
    ):
        open_tab(page, tab)
        expect(page.locator(panel)).to_contain_text(words)
        expect(page.locator(panel)).not_to_contain_text("Forgotten")
    assert not [x for x in held.data.glob("visits/**/*.json") if "Forgotten" in x.read_text()]


def test_a_record_that_another_program_erases_leaves_an_open_page(page, app, held, tmp_path):
    page.goto(app.link)
    unfold(page, "Options for the next pictures")
    page.get_by_label("Your own fields").fill("customer=Elsewhere")
    drop(page, "to-mark", held.photograph)
    (tmp_path / "made.png").write_bytes(download(page, "Download marked"))
    open_tab(page, "Verify")
    drop(page, "to-verify", tmp_path / "made.png")
    expect(page.locator("#verified")).to_contain_text("Elsewhere")
    with Ledger(held.data / "ledger.db") as ledger:
        ledger.delete_matching(fields={"customer": "Elsewhere"})
    expect(page.locator("#verified")).to_contain_text("None in the ledger")
    open_tab(page, "Mark")
    expect(page.locator("#marked")).to_contain_text("No picture yet")


def test_after_a_login_a_prompt_holding_html_stays_text(page, guarded, tmp_path):
    page.goto(guarded.url)
    page.get_by_label("username").fill(LOGIN[0])
    page.get_by_label("password").fill(LOGIN[1])
    press(page, "Login")
    data = guarded.folder / "data"
    for named in data / "pilot.key", Key.load(data / "pilot.key").id, data / "ledger.db":
        expect(page.locator("#setup")).to_contain_text(str(named))
    open_tab(page, "Generate")
    page.get_by_label("Prompt").first.fill(MARKUP)
    page.get_by_label("Your own fields").last.fill("<i>name</i>=<i>value</i>")
    page.get_by_label("GaussMarker as published").check()
    press(page, "Generate")
    expect(page.locator("#generated")).to_contain_text(MARKUP)
    (tmp_path / "made.png").write_bytes(download(page, "Download marked"))
    page.get_by_label("Ours (pilot)").check()
    unfold(page, "Start from an image")
    drop(page, "to-start", tmp_path / "made.png")
    page.get_by_role("textbox", name="Strength").fill("0.5")
    press(page, "Generate")
    expect(page.locator("#generated .card").first).to_contain_text("Started frommade.png")
    with Ledger(data / "ledger.db") as ledger:
        edit, first = ledger.search(limit=2)
    assert (edit.settings["parent"], edit.settings["strength"]) == (first.id, 0.5)
    open_tab(page, "Verify")
    drop(page, "to-verify", tmp_path / "made.png")
    expect(page.locator("#verified .card .banner")).to_contain_text("the recorded image, unchanged")
    for tab, panel in ("Verify", "#verified"), ("Ledger", "#records"):
        open_tab(page, tab)
        expect(page.locator(panel)).to_contain_text(MARKUP)
        expect(page.locator(panel)).to_contain_text("<i>value</i>")


def test_the_page_asks_for_nothing_from_elsewhere_and_fits_a_phone(page, app):
    """The page's policy would block such a request, so attempts are counted too."""
    asked, refused = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("response", lambda response: response.status < 400 or refused.append(response.url))
    page.add_init_script(
        "window.blocked = []; "
        "addEventListener('securitypolicyviolation', event => blocked.push(event.blockedURI))"
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(app.link)
    for tab, panel in (
        ("Verify", "#verified"),
        ("Audit", "#drafted .empty"),
        ("Ledger", "#records .rows"),
    ):
        open_tab(page, tab)
        expect(page.locator(panel)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert len(asked) > 10
    assert [url for url in asked if not url.startswith((app.url, "data:", "blob:"))] == []
    assert page.evaluate("blocked") == []
    assert refused == []
    # Gradio's queue may lose a call that is sent as its stream of answers closes.
    assert [url for url in asked if "/queue/" in url] == []
