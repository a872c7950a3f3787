"""The HTML report in Chromium: of a run, a gate and a series of nights, all made by the command line."""

import random
import re
import select
import shutil
import socket
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from skilltrial.agent.trace import Message, ToolUse, Trace
from skilltrial.cli.main import main
from skilltrial.harness.run import Drop, Finding, SampleSize, Verdict
from skilltrial.harness.store import store as store_module
from skilltrial.reports.page import document
from skilltrial.reports.summary import summarize

pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=30_000)

CASE = "totals_the_amounts_of_every_order_in_an_export_that_was_saved_by_a_spreadsheet_program"
MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
SKILL = {
    "SKILL.md": "---\nname: total\ndescription: Totals the amounts of orders.\n---\n"
    "Run `cat orders.csv`.\n\nRun `sh scripts/total.sh`. Respond with only what it prints.\n",
    "scripts/total.sh": f"echo '{MARKUP}' | tee page.html > logo.svg\necho {PIXEL} | base64 -d > pixel.png\n"
    """awk 'NR > 1 {sum += $1} END {print "{\\"unit\\": \\"euro\\", \\"total\\": " sum "}"}' orders.csv\n""",
    "evals/trials.yaml": f"""
cases:
  - name: {CASE}
    prompt: /total
    task: Add up orders.csv.
    vars: {{sum: {{sum: amount, in: orders.csv}}}}
    files: {{orders.csv: {{generate: csv, rows: 40, columns: {{amount: {{generate: integer, min: 1, max: 99}}}}}}}}
    expect: [{{unchanged: orders.csv}}, {{json: {{unit: euro, total: "{{{{sum}}}}"}}, label: has the total}}]
  - {{name: asked, prompt: Total the amounts of my orders., trigger: true}}
""",
}


def write_skill(folder, broken=False):
    for path, text in SKILL.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_text(text.replace("NR > 1", "NR > 2") if broken else text)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The address of each report. In every one, an edit made the script skip the first order."""
    folder, clock = tmp_path_factory.mktemp("reports"), [datetime(2030, 5, 1, tzinfo=UTC)]

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return clock[0]

    def report(line, store):
        main(f"{line} --direct --model scripted/careful --store {store}".split())
        return max(folder.glob(f"{store}/*.html"))

    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        patch.setattr(store_module, "datetime", Clock)
        write_skill("good/total")
        write_skill("hasty/total", broken=True)
        shutil.copytree("hasty/total", "edited")
        write_skill("reworded/total", broken=True)
        Path("reworded/total/SKILL.md").write_text(SKILL["SKILL.md"].replace("of orders", "of all orders"))
        paths = {
            "run": report("run good --variant edited --lift --trials 3 --seed 1", "run"),
            "gate": report("gate reworded --base good --seed 1", "gate"),
        }
        nights = []
        for target in "good", "good", "hasty":
            clock[0] += timedelta(days=1)
            nights.append(report(f"nightly {target} --trials 3 --seed 1", "nights"))
        paths |= {"night": nights[-1], "against": folder / "against.html"}
        main(f"report --store nights --against {nights[0].stem} --output against.html".split())
    return {kind: path.as_uri() for kind, path in paths.items()}


@pytest.fixture(scope="module")
def tab():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=program, args=[offline, "--disable-gpu", "--disable-smooth-scrolling"]
        ).new_page()


@pytest.fixture
def visit(tab):
    """Opens an address afresh. Afterwards checks that no script failed and that nothing else was asked for."""
    requests, crashes = [], []
    listeners = {"request": lambda request: requests.append(request.url), "pageerror": lambda e: crashes.append(e)}
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1000, "height": 400})
    tab.emulate_media(color_scheme="light")

    def go(address):
        tab.goto("about:blank")
        tab.goto(address)
        tab.wait_for_selector("header a")
        return tab

    yield go
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not crashes
    assert [url for url in requests if not re.fullmatch(r"file:.*\.html(#.*)?|(data|blob):.*", url)] == []


@pytest.fixture
def opened(visit, store, tmp_path):
    """Opens the report of a made-up run."""

    def open_report(run, address=""):
        path = tmp_path / "report.html"
        path.write_text(document.render_html(summarize(store, run)), encoding="utf-8")
        return visit(path.as_uri() + address)

    return open_report


def follow(page, text):
    page.get_by_role("link", name=text).first.click()


def scrolled(page):
    return page.evaluate("scrollY")


KINDS = pytest.mark.parametrize("kind", ["run", "gate", "night"])


@KINDS
def test_cells_and_trials_have_addresses_and_the_readers_place_is_kept(visit, reports, kind):
    page = visit(reports[kind])
    page.get_by_text("Every check").click()
    (tile := page.locator(".tile.bad").first).scroll_into_view_if_needed()
    top = scrolled(page)
    tile.click()
    expect(page).to_have_url(re.compile(r"#trials\?cells=\d+$"))
    first, second, *_ = page.locator("tbody a").all_inner_texts()
    follow(page, first)
    follow(page, "Next")
    expect(page.locator("h1")).to_have_text(f"{second} failed: wrong-value")

    page.locator("#steps pre").last.dblclick()
    before = scrolled(page)
    page.keyboard.press("Space")
    page.wait_for_function("before => scrollY > before + 250", arg=before)
    place = scrolled(page)
    page.reload()
    expect(page.locator("h1")).to_contain_text(second)
    assert scrolled(page) == place > 0
    page.keyboard.press("p")
    expect(page.locator("h1")).to_contain_text(f"{first} ")

    page.evaluate("history.go(-4)")
    expect(tile).to_be_focused()
    expect(page.locator("details[open] > summary")).to_have_text("Every check")
    assert scrolled(page) == top > 0
    page.go_forward()
    expect(page.locator("tbody a").first).to_have_text(first)


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("run", "Cannot tell whether the skill helps"),
        ("gate", "Regression in total"),
        ("night", "dropped on the night"),
    ],
)
def test_the_answer_comes_first_and_commands_name_their_run_and_store(visit, reports, kind, answer):
    page = visit(reports[kind])
    expect(page.locator("main > :first-child")).to_contain_text(answer)
    store, _, file = reports[kind].removeprefix("file://").rpartition("/")
    commands = page.locator(".command code").all_inner_texts()
    assert {command.endswith(f"--run {Path(file).stem} --store {store}") for command in commands} == {True}


def test_a_long_name_gets_the_room_that_there_is(opened, stored):
    page = opened(stored(({"case": CASE}, "P"), ({}, "P")))
    assert page.locator(".heat tbody th", has_text=CASE).bounding_box()["width"] > 400


@KINDS
def test_selecting_a_links_text_does_not_follow_it(visit, reports, kind):
    page = visit(f"{reports[kind]}#trials")
    box = page.locator("tbody a").first.bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + 30, box["y"] + 5)
    page.mouse.up()
    assert "ria" in page.evaluate("String(getSelection())")
    expect(page.locator("h1")).to_have_text("Trials")


@KINDS
def test_trials_are_filtered_searched_and_sorted_and_checks_lead_to_theirs(visit, reports, kind):
    page = visit(reports[kind])
    ranked = page.locator("h2:text('Checks, by how often') + div tbody tr")
    broke = re.search(r"(\d+) of", ranked.first.inner_text())[1]
    follow(page, "has the total")
    status, outcomes = page.get_by_role("status"), page.locator("tbody td:nth-child(2)")
    expect(outcomes).to_have_text(["✗ failed"] * int(broke))

    follow(page, "Trials (")
    page.get_by_label("outcome").select_option("pass")
    assert set(outcomes.all_inner_texts()) == {"✓ passed"}
    page.go_back()
    expect(outcomes.first).to_have_text("✗ failed")
    for _ in range(2):
        page.locator("thead").get_by_text("trial").click()
    ids = [int(text.split()[1]) for text in page.locator("tbody a").all_inner_texts()]
    assert ids == sorted(ids, reverse=True)

    page.keyboard.press("/")
    page.keyboard.type("EURO wrong-val")
    page.reload()
    expect(status).to_contain_text(f"{broke} of")
    expect(page.get_by_label("search")).to_have_value("EURO wrong-val")


@KINDS
def test_trigger_results_show_their_prompts(visit, reports, kind):
    page = visit(reports[kind])
    follow(page, "Total the amounts of my orders.")
    expect(page.locator("h1")).to_have_text("Trials")
    assert {"asked" in name for name in page.locator("tbody .name").all_inner_texts()} == {True}


@KINDS
def test_a_trial_has_its_files_and_marks_what_differs(visit, reports, kind):
    page = visit(f"{reports[kind]}#trials?cause=wrong-value")
    page.locator("tbody a").first.click()
    expected, actual = (page.locator("#checks pre").nth(place) for place in (0, 1))
    total = int(expected.locator("mark").inner_text())
    assert expected.inner_text() == f'{{\n  "total": {total},\n  "unit": "euro"\n}}'

    for name in "orders.csv", "page.html", "logo.svg", "pixel.png":
        page.locator("#files summary", has_text=name).click()
    expect(page.locator("#files pre", has_text=MARKUP)).to_have_count(2)
    expect(page.locator("img")).to_have_js_property("naturalWidth", 1)
    assert page.evaluate("window.ran") is None
    with page.expect_download() as download:
        follow(page, "Download")
    amounts = list(map(int, Path(download.value.path()).read_text().split()[1:]))
    assert (download.value.suggested_filename, sum(amounts)) == ("orders.csv", total)
    assert actual.locator("mark").inner_text() == str(sum(amounts[1:]))


@pytest.mark.parametrize("kind", ["gate", "run", "against"])
def test_the_edit_is_shown_with_two_traces_from_where_they_part(visit, reports, kind):
    page = visit(reports[kind])
    expect(page.locator(".diff .removed mark").last).to_have_text("1")
    expect(page.locator(".diff .added").last).to_contain_text("NR > 2")
    follow(page, "See both in full")
    expect(page.locator("h1")).to_contain_text("on the same fixture")
    old, new = page.locator("#parted .columns > div").all()
    for side in old, new:
        expect(side.locator("pre").first).to_contain_text("total.sh")  # and not the `cat` before it
    assert int(old.locator("mark").first.inner_text()) > int(new.locator("mark").first.inner_text())
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    page.locator("#before summary").click()
    expect(page.locator("#before")).to_contain_text("cat orders.csv")


def test_the_nightly_chart_comes_first_and_opens_on_the_drop_with_its_edit(visit, reports):
    page = visit(reports["night"])
    expect(page.locator("h1")).to_contain_text("dropped on the night of 2030-05-04, after the skill changed")
    expect(page.locator("h2").first).to_have_text("Night by night")
    expect(page.locator("option:checked")).to_contain_text(f"dropped: total · {CASE}")
    nights = ["2030-05-02: 3 of 3 passed", "2030-05-03: 3 of 3 passed", "2030-05-04: 0 of 3 passed"]
    expect(page.locator(".chart circle title")).to_have_text(nights)
    expect(page.locator("#edit .added")).to_contain_text("NR > 2")

    follow(page, "(trigger)")
    expect(page.locator(".chart circle.good")).to_have_count(3)
    expect(page.locator("#edit")).to_have_count(0)
    page.locator(".chart .edited text").click()
    page.reload()
    expect(page.locator("option:checked")).to_contain_text("asked")
    expect(page.locator("#edit .added")).to_contain_text("NR > 2")


@pytest.mark.parametrize("changed", [[], ["the skill"]])
def test_the_chart_opens_an_edit_only_if_it_came_with_the_drop(opened, stored, changed):
    nights = [stored(({}, "PPPP"), kind="nightly", skill=skill).id for skill in ("first", "edited")]
    drop = Drop(reference=1, recent=0, sudden=True, last_good=nights[not changed], began=nights[1], changed=changed)
    finding = Finding(status="regression", subject="apple", text="It dropped.", cells=[0], drop=drop)
    verdict = Verdict(status="regression", headline="", findings=[finding])
    page = opened(stored(({}, "FFFF"), kind="nightly", skill="edited", verdict=verdict))
    expect(page.locator(".chart .edited")).to_have_count(1)
    expect(page.locator("#edit")).to_have_count(len(changed))


def test_a_blue_dot_is_at_100_percent_and_an_estimate_is_grey(opened, stored):
    stored(({}, "P" * 8), kind="nightly")
    page = opened(
        stored(({}, "PPPP"), kind="nightly", trials=8, sample_sizes={0: SampleSize(first=4, trials=4, usual_rate=0.84)})
    )
    expect(page.locator(".chart circle.good title")).to_contain_text(["8 of 8 passed"])
    expect(page.locator(".chart circle.quiet title")).to_contain_text(["4 of 4 passed, and drawn at 92%"])
    expect(page.locator("#nights")).to_contain_text("grey replaces blue")


@KINDS
def test_it_works_on_a_phone_by_keyboard_and_in_the_dark(visit, reports, kind):
    page = visit(reports[kind])
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    too_wide = "[document.documentElement, ...document.querySelectorAll('.scroll')].filter(n => n.scrollWidth > 360)"
    assert page.evaluate(too_wide) == []
    assert page.evaluate("[...document.querySelectorAll('.tile.bad')].some(n => /expected/.test(n.innerText))") is False

    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("h1")).to_be_focused()
    assert page.evaluate(too_wide) == []
    colours = page.evaluate(
        "[...document.querySelectorAll('tbody td:nth-child(2)')].map(n => [n.innerText, getComputedStyle(n).color])"
    )
    assert len(dict(colours)) == len(set(map(tuple, colours))) == len(set(dict(colours).values())) > 1
    assert (kind == "run") == ("○ failed as expected" in dict(colours))

    while not page.evaluate("document.activeElement.matches('tbody a')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("failed: wrong-value")
    assert page.evaluate(too_wide) == []


def test_what_a_model_printed_stays_text_and_the_network_is_shut(opened, hostile_run):
    page = opened(hostile_run)
    for link, place in ("Every check", "h1"), ("Open trial 3", "#steps pre"), ("in the list", "tbody .name"):
        page.get_by_text(link).first.click()
        expect(page.locator(place).first).to_contain_text("</script><img src=x")
        assert page.locator("img, a:not([href^='#'])").count() == 0
    assert page.evaluate("window.ran") is None

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        page.evaluate("url => fetch(url, {mode: 'no-cors', signal: AbortSignal.timeout(2000)}).catch(() => {})", url)
        assert select.select([server], [], [], 0)[0] == []


def test_a_subagents_steps_are_set_in(opened, stored, attempt):
    steps = [Message(role="user", text="Go."), ToolUse(name="Bash", arguments={"command": "ls"}, agent="scout")]
    page = opened(stored(({}, [attempt("P", trace=Trace(steps=steps))])), "#trial/1")
    expect(page.locator("#steps .inset")).to_contain_text("Subagent scoutBashls")


def test_a_full_page_keeps_its_failure_and_gives_the_command_for_what_it_left_out(opened, stored, attempt, tmp_path):
    chance = random.Random(1)
    traces = (Trace(steps=[Message(role="user", text=chance.randbytes(6_000).hex())]) for _ in range(119))
    run = stored(({}, [*(attempt("P", trace=trace) for trace in traces), "F"]))
    page = opened(run, "#trial/120")
    assert 300_000 < (tmp_path / "report.html").stat().st_size <= 500_000
    expect(page.locator("#steps")).to_contain_text("No such file or directory")
    follow(page, "Trials (")
    expect(page.locator("#left-out")).to_contain_text(re.compile(r"\b\d\d of 120 traces"))
    page.get_by_text("Show more").click()
    page.locator("tbody a").nth(119).click()
    expect(page.locator("main code")).to_contain_text(f"skilltrial show 119 --run {run.id} --store '")
