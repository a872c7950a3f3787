import re
import select
import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright
from skilltrial.agent.trace import Message, Trace
from skilltrial.reports import page as html
from skilltrial.reports.summary import summarize

expect.set_options(timeout=30_000)  # Charts are slow to draw on a busy machine.


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def opened(browser, store, tmp_path):
    """Opens a run's report, and checks that loading it asked for nothing and that no script of it failed."""
    page = browser.new_page()
    requests, crashes = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: crashes.append(error))

    def open_report(run):
        path = tmp_path / "report.html"
        path.write_text(html.render_html(summarize(store, run)), encoding="utf-8")
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        return page

    yield open_report
    page.context.close()
    assert not crashes


def test_the_keyboard_leads_from_a_cell_to_a_trial_and_back(opened, stored):
    page = opened(stored(({}, "PFE")))
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#list tbody tr")).to_contain_text(["failed", "error", "passed"])
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#trial pre")).to_contain_text(
        ["Run scripts/checksum.sh.", "bash scripts/checksum.sh", "No such file", "00123456", "I could not find it."]
    )
    expect(page.locator("#trial code")).to_contain_text("skilltrial replay 2")
    for key in "Escape", "Escape":
        page.keyboard.press(key)
    expect(page.locator(".tile")).to_be_focused()


def test_the_matrix_is_charted_in_dark_mode_and_at_phone_width(opened, stored, matrix):
    page = opened(stored(*matrix))
    expect(page.locator(".tile")).to_have_count(18)
    expect(page.locator("#cost .scatterlayer .point")).to_have_count(18)
    expect(page.locator("#causes .barlayer .point")).to_have_count(12)
    page.get_by_text("Every paired difference").click()
    expect(page.locator("#comparisons details tbody tr")).to_have_count(63)

    page.emulate_media(color_scheme="dark")
    expect(page.locator("#cost .xtitle")).to_have_css("fill", "rgb(231, 234, 238)")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    for chart in "#causes", "#cost":
        plot = page.locator(f"{chart} .nsewdrag")
        expect(plot).to_have_attribute("width", re.compile(r"^[12]\d\d\b"))


def test_what_a_model_printed_stays_text_and_the_network_is_shut(opened, hostile_run):
    page = opened(hostile_run)
    page.get_by_text("Each assertion by itself").click()
    page.get_by_text("Open trial 3").first.click()
    for place in "h1", "#trial pre", "#cost .legendtext", "#checks td":
        expect(page.locator(place).first).to_contain_text("</script><img src=x")
    assert page.locator("img, a").count() == 0
    assert page.evaluate("window.ran") is None

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        page.evaluate("url => fetch(url, {mode: 'no-cors', signal: AbortSignal.timeout(2000)}).catch(() => {})", url)
        assert select.select([server], [], [], 0)[0] == []


def test_the_trend_has_the_nights_so_far_and_marks_a_changed_skill(opened, stored):
    stored(({}, "PPPP"), kind="nightly")
    stored(({}, "FFFF"), skill="a draft")
    stored(({}, "EEEE"), kind="nightly")
    tonight = stored(({}, "PFFE"), kind="nightly", skill="edited")
    stored(({}, "FFFF"), kind="nightly")
    page = opened(tonight)
    expect(page.locator("#trend .shape-label-text")).to_have_text(["skill changed"])
    assert page.locator("#trend .chart").evaluate("chart => chart.data[0].y") == [1, None, 1 / 3]


def test_traces_past_the_size_limit_are_left_out_and_named(opened, stored, attempt, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "MAX_BYTES", 200_000)
    long = attempt("P", trace=Trace(steps=[Message(role="user", text="x" * 15_000)]))
    page = opened(stored(({}, [long] * 149 + ["F"])))
    assert (tmp_path / "report.html").stat().st_size < 205_000
    expect(page.locator("#left-out")).to_contain_text("of 150 traces")
    page.locator(".tile").click()
    page.get_by_text("Show more").click()
    rows = page.locator("#list tbody tr")
    expect(rows).to_have_count(150)
    expect(rows.first).to_contain_text("included")
    rows.last.get_by_role("button").click()
    expect(page.locator("#trial")).to_contain_text("skilltrial show 149")
