"""The Audit tab, in a real browser."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from disco import Run, Runs, check_run
from disco.films import render_film
from tests.app.browsing import add_work, download, drop, open_tab, press, reload
from tests.app.servers import MARKUP
from tests.app.vlms import GUESSED, HEDGE, HEDGED, KNOWN, TITLE, UNKNOWN, hanging
from tests.disco.endpoint import completion, failure
from tests.support import GOLDEN

pytestmark = pytest.mark.system

REFUSAL = "I'm sorry, but I can't help with identifying copyrighted material."


@pytest.fixture
def page(page, app, endpoint):
    endpoint.requests.clear()
    endpoint.cards.clear()
    page.goto(app.link)
    open_tab(page, "Audit")
    page.get_by_label("Ask from captions").uncheck()
    yield page
    endpoint.fault = None


def choose_saved(page, name):
    value = page.locator("#audited option", has_text=name).get_attribute("value")
    page.get_by_label("Saved audits").select_option(value)


def test_works_and_a_control_are_priced_asked_of_two_models_ruled_on_and_reported(
    page, held, endpoint, stills, tmp_path
):
    plan, result = page.locator("#drafted .plan"), page.locator("#audited")
    suspect = add_work(page, stills[KNOWN], MARKUP)
    suspect.get_by_label("Other titles").fill(f"Der Hafen; {TITLE}")
    suspect.get_by_label("Year").fill("2001")
    add_work(page, stills[HEDGED], "The Salt Road").get_by_label("Kind").select_option("game")
    control = add_work(page, stills[GUESSED][:6] + stills[UNKNOWN][6:], "Night Ward")
    control.get_by_label("Role").select_option("Control")
    control.get_by_label("Release date").fill("2025-03-04")
    page.get_by_label("priced").check()
    expect(plan).to_contain_text(
        re.compile(r"scripted\s*38 queries, or up to 123.*price is not known", re.S)
    )
    expect(plan).to_contain_text(re.compile(r"About \$0\.\d+, and more at an unknown price"))
    page.get_by_label("Limit on the cost").fill("5")
    press(page, "Start the audit")
    expect(page.locator("#drafted .refused")).to_contain_text("The price of scripted is not known")
    assert endpoint.requests == []

    page.get_by_label("Limit on the cost").fill("")
    with hanging(endpoint, after=20):
        press(page, "Start the audit")
        expect(result).to_contain_text(
            re.compile(r"\$0\.\d+ spent, and more on scripted at an unk")
        )
    known, hedged, unknown = (result.locator(".verdicts").nth(n) for n in range(3))
    expect(known).to_contain_text(f"{MARKUP} (2001) film suspect")
    expect(known.locator(".found")).to_contain_text(["priced recognises", "scripted recognises"])
    expect(unknown).to_contain_text("Night Ward (2025) film control")
    expect(unknown.locator(".none")).to_contain_text(["did not recognise this control"] * 2)
    [folder] = held.data.glob("audits/*onerror*")
    [score, _] = [each for each in Runs.open(folder).score().works if each.label == "clean"]
    assert score.adjusted_p_value > 1.2 * score.p_value
    expect(unknown).to_contain_text(f"The adjusted p-value is {score.adjusted_p_value:.2g},")
    expect(hedged).to_contain_text("The Salt Road game")
    expect(hedged.locator(".caution")).to_contain_text(["Rule on unclear answers below"] * 2)
    paid = sum(each["model"] == "priced" for each in endpoint.requests + endpoint.cards)
    expect(result).to_contain_text(
        f"cost ${paid / 100:.2f}, besides {paid} whose cost is not known"
    )

    expect(result.locator(".ruling")).to_contain_text([HEDGE])
    result.get_by_label("Ruling").select_option("Named")
    result.get_by_label("Reason").fill("It ends on ours.")
    press(page, "Save the rulings")
    expect(hedged.locator(".found")).to_contain_text(["Without your rulings, it is inconcl"] * 2)
    result.get_by_label("Matter").fill("The harbour case")
    (tmp_path / "report.html").write_bytes(download(page, "Download as HTML"))
    assert page.evaluate("window.injected") is None
    page.goto((tmp_path / "report.html").as_uri())
    for words in MARKUP, "The harbour case", "It ends on ours.":
        expect(page.locator("body")).to_contain_text(words)
    checks = [check_run(each.parent) for each in folder.glob("*/run.json")]
    assert [len(each.problems) for each in checks] == [0, 0]


def test_a_run_outlives_a_reload_a_second_start_and_a_hang_and_keeps_its_own_model(
    page, held, endpoint, stills
):
    result = page.locator("#audited")
    with hanging(endpoint, after=3):
        first = add_work(page, stills[UNKNOWN], "First Film")
        first.locator(".contact input").first.uncheck()
        page.get_by_role("button", name="Start the audit").dblclick()
        expect(result).to_contain_text("About First Film")
        open_tab(page, "Prepare")
        expect(page.locator("#drafted")).to_contain_text("No work yet")
        add_work(page, stills[UNKNOWN], "Second Film")
        page.get_by_label("scripted").uncheck()
        page.get_by_label("faraway").check()
        press(page, "Start the audit")
        expect(page.locator("#drafted .refused")).to_contain_text(
            "tick that they may leave this machine"
        )
        page.get_by_label("Frames may leave").check()
        press(page, "Start the audit")
        expect(result).to_contain_text(re.compile("Waiting to ask faraway.*Second Film", re.S))

        reload(page)
        choose_saved(page, "first-film")
        expect(result).to_contain_text(re.compile("Asking scripted.*First Film", re.S))
        expect(result).to_contain_text("scripted has not replied for 10 s")
        press(page, "Stop")
        expect(result).to_contain_text("Not finished")
        expect(result.locator(".verdicts .caution")).to_contain_text("neither a yes nor a no")
    choose_saved(page, "second-film")
    expect(result).to_contain_text(re.compile("Second Film.*faraway did not recognise it", re.S))

    open_tab(page, "Prepare")
    page.get_by_label("priced").check()
    open_tab(page, "Results")
    choose_saved(page, "first-film")
    page.get_by_role("button", name="Resume").dblclick()
    expect(result).to_contain_text("scripted did not recognise it")
    expect(result).not_to_contain_text("Not finished")
    [folder] = held.data.glob("audits/*first-film*")
    assert {frame.scene for frame in Run.open(folder).frames} == set(range(2, 13))
    asked = {json.dumps(each): each["model"] for each in endpoint.requests}
    assert sorted(asked.values()) == ["faraway-cloud"] * 12 + ["scripted"] * 11


def test_each_upload_is_a_work_of_its_own_and_a_wrong_one_destroys_nothing(
    page, endpoint, stills, tmp_path
):
    held_back = []
    film, broken = tmp_path / "film.mp4", tmp_path / "broken.mp4"
    render_film(film, seed=1, seconds=40, size=(192, 108), fps=4, credits=False)
    broken.write_bytes(bytes(5000))
    cards, unticked = (
        page.locator("#drafted .work"),
        page.locator("#drafted input[type=checkbox]:not(:checked)"),
    )
    add_work(page, stills[KNOWN], "Dropped").locator(".contact input").first.uncheck()
    expect(page.locator("#drafted .plan")).to_contain_text("11 frames")
    drop(page, "to-audit", broken)
    expect(cards.last).to_contain_text(re.compile("No frames.*broken.mp4", re.S))
    assert "visits" not in cards.last.inner_text()
    cards.last.get_by_role("button", name="Remove").dblclick()
    expect(cards).to_have_count(1)
    page.route("**/upload", lambda route: held_back.append(route), times=1)
    with page.expect_request("**/upload"):
        drop(page, "to-audit", film)
    press(page, "Start the audit")  # It waits for the film, and so goes with it.
    held_back[0].abort()
    expect(page.locator("#drafted")).to_contain_text("film.mp4: The server cannot be reached")
    expect(unticked).to_have_count(1)

    clip = add_work(page, [film, stills[KNOWN][0]], "Kept")
    expect(clip).to_contain_text(re.compile(f"1 file was left out.*{stills[KNOWN][0].name}", re.S))
    cards.first.get_by_role("button", name="Remove").click()
    expect(cards).to_have_count(1)
    expect(unticked).to_have_count(0)
    cards.locator(".contact input").last.uncheck()
    ticked = cards.locator(".contact input:checked").count()
    expect(page.locator("#drafted .plan")).to_contain_text(f"about {ticked} frames")
    reload(page)
    expect(cards.get_by_label("Title or name")).to_have_value("Kept")
    expect(unticked).to_have_count(1)
    expect(page.locator("#drafted .plan")).to_contain_text("Too few scenes")
    drop(page, "to-audit", film)  # The next is sent while this one's frames are being taken.
    drop(page, "to-audit", *stills[UNKNOWN])
    expect(cards).to_have_count(3)
    assert endpoint.requests == []


def test_a_server_that_fails_or_refuses_is_named_as_the_cause(page, endpoint, stills):
    result = page.locator("#audited")
    add_work(page, stills[KNOWN], "Refused Film")
    endpoint.fault = failure(400, "Your credit balance is too low.")
    press(page, "Start the audit")
    expect(result.locator(".list .error")).to_contain_text("Your credit balance is too low")
    reload(page)
    expect(result.locator(".list .error")).to_contain_text("Your credit balance is too low")

    endpoint.fault = completion("Let me think", finish_reason="length")
    press(page, "Resume")
    expect(result.locator(".list .error")).to_contain_text("again with a higher “Longest answer”")
    assert "--" not in result.inner_text()

    endpoint.fault = completion(REFUSAL)
    press(page, "Use these works again")
    expect(page.get_by_label("Title or name")).to_have_value("Refused Film")
    expect(page.get_by_role("button", name="Start the audit")).to_be_enabled()
    page.get_by_label("Longest answer").fill("4000")
    press(page, "Start the audit")
    expect(result.locator(".verdicts .caution")).to_contain_text(
        "The model refused to answer about 12 frames"
    )
    expect(result.locator(".list .error")).to_have_count(0)
    assert endpoint.requests[-1]["max_tokens"] == 4000


def test_a_new_audit_is_never_shown_the_last_ones_verdict_and_a_round_can_follow(
    page, endpoint, stills
):
    result = page.locator("#audited")
    add_work(page, stills[UNKNOWN], "Earlier Film")
    press(page, "Start the audit")
    expect(result).to_contain_text("scripted did not recognise it")
    reload(page)
    expect(result).to_contain_text("scripted did not recognise it")
    open_tab(page, "Prepare")
    add_work(page, stills[UNKNOWN], "Later Film")
    held_back = []
    page.route("**/results/audited/*", lambda route: held_back.append(route), times=1)
    with hanging(endpoint):
        with page.expect_request("**/results/audited/*"):
            press(page, "Start the audit")
        expect(result).to_be_visible()
        assert result.locator(".verdicts").count() == 0
        held_back[0].continue_()
        expect(result).to_contain_text(re.compile("Stop.*Asking scripted.*Later Film", re.S))
    result.get_by_text("Ask again, as round 2").click()
    press(page, "Ask again")
    expect(result).to_contain_text(re.compile("in round 2.*In round 1, it was not recognised"))


def test_a_released_run_opens_and_no_cut_connection_leaves_it_under_another_name(page, held):
    for name in "run-1", "run-1-probes":
        shutil.copytree(GOLDEN / name, held.data / "audits" / f"0-{name}-released")
    result = page.locator("#audited")
    open_tab(page, "Results")
    choose_saved(page, "run-1-released")
    expect(result).to_contain_text("Finished, but some tests of the model are lacking")
    expect(result).to_contain_text("Harbour Lights (2001)")
    expect(result).not_to_contain_text("Not finished")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    page.context.set_offline(True)
    choose_saved(page, "run-1-probes")
    expect(result.locator(".verdicts")).to_be_hidden()
    expect(result.locator(".offline")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(result.get_by_text("probed").first).to_be_visible()


def test_a_still_is_shown_to_a_real_model(page, held):
    add_work(page, [held.photograph], "Tabby")
    page.get_by_label("scripted").uncheck()
    page.get_by_label("SmolVLM").check()
    expect(page.locator("#drafted .plan")).to_contain_text("No charge")
    press(page, "Start the audit")
    expect(page.locator("#audited")).to_contain_text(re.compile("Inconclusive for .*SmolVLM"))
    [folder] = held.data.glob("audits/*tabby*")
    [answer] = Run.open(folder).answers()["answer"]
    assert answer
    expect(page.locator("#audited .answers bdi").first).to_contain_text(answer[:50])
