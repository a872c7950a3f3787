import csv
import io
import shlex
import sys
from typing import get_args
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.cli.stored import report, show
from skilltrial.errors import InputError
from skilltrial.harness.wording import visible
from skilltrial.reports import Format
from skilltrial.reports.formats import escape_markdown, render
from skilltrial.reports.summary import summarize

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ODD = "a\0b\x1b]0;title\x07\x1b[2J\ufffe\x85"


@pytest.fixture
def readable(page_data):
    """Renders a summary, with the page's data unpacked."""

    def text_of(summary, format):
        text = render(summary, format)
        return text + str(page_data(text)) if format == "html" else text

    return text_of


@pytest.mark.parametrize("format", get_args(Format))
def test_every_format_has_the_verdict_the_notes_and_the_scripted_label(store, stored_gate, readable, format):
    text = readable(summarize(store, stored_gate), format)
    for expected in "Regression in apple: the change made it worse", "It dropped.", "It has no suite.":
        assert expected in text
    assert "scripted" in text.lower().replace("scripted/careful", "")


@pytest.mark.parametrize("format", get_args(Format))
@pytest.mark.parametrize("cells", [[], [({}, "")]])
def test_a_run_with_no_trials_is_reported_as_such(store, stored, format, cells):
    assert "No verdict" in render(summarize(store, stored(*cells)), format)


@pytest.mark.parametrize("format", ["table", "markdown"])
def test_a_regression_shows_an_old_and_a_new_trace(store, stored_gate, format):
    text = render(summarize(store, stored_gate), format)
    order = ["Old skill", "00123456", "New skill", "No such file or directory", "skilltrial show 3"]
    assert sorted(order, key=text.index) == order


@pytest.mark.parametrize("format", get_args(Format))
def test_every_format_has_the_change_since_another_run(store, stored, readable, format):
    before, now = stored(({}, "PPPP")), stored(({}, "PFFF"))
    text = readable(summarize(store, now, before), format)
    assert before.id in text
    assert "-75 (" in text or "-0.75" in text


def test_a_report_outlives_its_traces(store, stored_gate, page_data):
    with store.writing() as database:
        database.execute("DELETE FROM records")
    assert "1/2" in render(summarize(store, stored_gate), "table")
    assert page_data(render(summarize(store, stored_gate), "html"))["trace"] == []


def test_three_models_by_six_headers_fit_80_columns_unbroken(store, stored, matrix):
    lines = render(summarize(store, stored(*matrix)), "table").splitlines()
    start = next(number for number, line in enumerate(lines) if line.startswith("base-directory"))
    assert " ".join(lines[start].split()) == "base-directory 100% (84-100) 20/20 0% (0-16) 0/20 50% (29-71) 9/18"
    cell = " ".join(lines[start + 1 : start + 7])
    for expected in "1.2k tokens, 500 ms", "wrong-path, as in", "+ 1 error, as in", "+ 1 not run":
        assert expected in cell
    assert "In every cell: host embedded, location project." in lines
    assert max(map(len, lines[start : start + 5])) <= 80
    assert f"  skilltrial show 21 --run {store.run().id} --store {shlex.quote(str(store.folder))}" in lines


def test_models_that_do_not_fit_go_on_below(stored, told):
    models = [f"openai/model-{number}" for number in range(8)]
    text = told(stored(*(({"model": model}, "P" * 20) for model in models)))
    assert all(model in text for model in models)
    assert text.count("100% (84-100) 20/20") == 8


def test_markdown_fits_a_comment_and_says_when_it_was_cut(store, stored):
    run = stored(*(({"case": f"{'long ' * 30}{number}"}, "") for number in range(500)))
    text = render(summarize(store, run), "markdown")
    assert len(text) < 65_536
    assert "about that case only" in text
    assert f"skilltrial report {run.id}" in text


def test_what_a_model_printed_stays_text(store, hostile_run, capsys):
    summary = summarize(store, hostile_run)
    show(3, store=store.folder)
    for text in capsys.readouterr().out, render(summary, "table"):
        assert "[bold]" in text
        assert r"\x1b[2J" in text
        assert not set(text) & set("\x1b\x00\r\u202e")
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())

    page = GITHUB.render(render(summary, "markdown"))
    assert "&lt;img" in page
    assert not any(tag in page for tag in ("<img", "<a ", "<script", "<h1"))

    tests = ElementTree.fromstring(render(summary, "junit")).iter("testcase")
    assert any("<img" in test.get("name") for test in tests)

    entries = [entry for row in csv.reader(io.StringIO(render(summary, "csv"))) for entry in row]
    assert any(entry.startswith("'=cmd") for entry in entries)
    assert not any(entry.startswith(("=", "+", "@")) for entry in entries)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("\\`*_[]()<>|~&#@:;!-+=.1w/ \n\t\x1b", min_size=1))
def test_escaped_markdown_reads_back_as_the_same_plain_text(text):
    tokens = GITHUB.parse(f"{escape_markdown(text)}\n")
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    children = [child for token in tokens for child in token.children or []]
    assert {child.type for child in children} <= {"text"}
    assert "".join(child.content for child in children).replace("\u200b", "") == " ".join(visible(text).split())


def test_markdown_notifies_nobody():
    assert not any(mention in GITHUB.render(escape_markdown("@someone fixes #12")) for mention in ("@someone", "#12"))


def test_report_takes_the_latest_run_and_the_format_from_the_file_name(store, stored, tmp_path):
    stored(({}, "F"))
    latest = stored(({}, "P"))
    assert report(store=store.folder, output=tmp_path / "new" / "out.CSV") == 0
    (row,) = csv.DictReader((tmp_path / "new" / "out.CSV").read_text().splitlines())
    assert (row["run"], row["passed"]) == (latest.id, "1")
    with pytest.raises(InputError, match="cannot be written"):
        report(store=store.folder, output=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_odd_characters_reach_every_report_as_text(apple, configure, outcomes, shell_model, cli):
    (apple / "evals/trials.yaml").write_text(
        "cases: [{name: odd, prompt: /apple, expect: [{contains: nothing, of: files}, {contains: nothing, of: all}]}]"
    )

    def calls(text):
        tools = [Call("Bash", {"command": text}), Call("Write", {"file_path": text, "content": text})]
        return lambda request: text if request.results else Answer(text, (*tools, Call(text, {text: text})))

    models = {
        "names": shell_model(r"printf '\033[2J\0\377'; echo a > $'\xff\n\x1b[2J'; echo b > $'\xed\xa0\x80'; ls"),
        "controls": calls(ODD),
        "surrogates": calls("\ud800 \udcff"),
        "errs": lambda request: (
            Raw(400, {"error": {"message": ODD + "\ud800"}}) if "apple" in request.text("user") else "ok"
        ),
    }
    configure(models)
    # Half a character makes a call's arguments unreadable, which is an error too.
    assert [name for name, outcome in outcomes().items() if outcome in ("pass", "error")] == ["surrogates", "errs"]
    reports = {name: cli("report --format", name) for name in ("table", "json", "csv", "markdown", "html", "junit")}
    for shown in (*reports.values(), *(cli("show", trial) for trial in range(1, 6))):
        assert shown.code == 0, shown.err
        assert not {"\0", "\x1b", "\x07"} & set(shown.out)
    assert ElementTree.fromstring(reports["junit"].out.encode()).find(".//failure") is not None


def test_a_causes_example_marks_line_breaks_without_an_escape(apple, edit, cli):
    edit(apple / "scripts/checksum.sh", "sha256sum", r"printf 'One.\n\nTwo.\n'; exit; sha256sum")
    assert "got 'One.↵↵Two." in cli("run skills --direct --trials 1 --model scripted/careful").out
