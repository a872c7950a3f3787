import base64
import hashlib
import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.harness.checks.check import shortened
from skilltrial.harness.redaction import Redactor
from skilltrial.harness.secret_forms import printed_forms
from skilltrial.harness.settings import Settings

LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(25)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "Zq==", "-----END PRIVATE KEY-----\n"])
ACCOUNT = {
    "type": "service_account",
    "private_key": PEM,
    "token_uri": "https://oauth2.example.com/token",
    "universe_domain": "example.com",
    "more": [{"password": "swordfish", "id": "4f9a1c77d2e0"}],
}
URL = "postgres://reporter:p%40ss%2Fw0rd-77@db.example.com:5432/sales"


@pytest.fixture
def blank(monkeypatch):
    def call(value, text):
        monkeypatch.setenv("V", value)
        return Redactor(Settings(skills={"apple": {"variables": ["V"]}})).blank(text)

    return call


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (PEM, " ".join(PEM.split())),
        (PEM, "\n".join(LINES[3:6])),
        (PEM, LINES[2][:30]),
        (PEM.replace("\n", r"\n").removesuffix(r"\n"), LINES[4]),
        (json.dumps(ACCOUNT), json.dumps(PEM.strip())[1:-1]),
        (json.dumps(ACCOUNT), "swordfish"),
        (json.dumps(ACCOUNT, indent=2), "4f9a1c77d2e0"),
        (base64.b64encode(json.dumps(ACCOUNT).encode()).decode(), LINES[7]),
        (URL, "p%40ss%2Fw0rd-77"),
        (URL, "p@ss/w0rd-77"),
        (URL, base64.b64encode(b"reporter:p@ss/w0rd-77").decode()),
        ("redis://:hunter2@cache", "hunter2"),
        ("https://hooks.example.com/T1/a8Kq02Lm93Xc71Vb45Nz", "a8Kq02Lm93Xc71Vb45Nz"),
        ("https://example.com/?a=1&token=x7%2Bk2m9q", "x7+k2m9q"),
        ("Server=db;User Id=sa;Password=Tr0ub4dor&3;", "Tr0ub4dor&3"),
        ("[default]\nsecret_key = wJalrXUtn/K7MDENG", "wJalrXUtn/K7MDENG"),
        ("Bearer abc123def456", "abc123def456"),
        ("it's-a-s3cret", shlex.quote("it's-a-s3cret")[1:-1]),
        ("abc123def456", base64.b64encode(b"abc123def456\n").decode()),
    ],
    ids=lambda text: text[:12],
)
def test_a_part_or_an_encoding_is_blanked(blank, value, printed):
    assert blank(value, f"got '{printed}'.") == "got '[V]'."


@pytest.mark.parametrize("value", [PEM, json.dumps(ACCOUNT), URL, "postgres://postgres:postgres@db/a", "yes"], ids=len)
def test_an_answer_is_not_mangled(blank, value):
    answer = (
        'The file is {"type": "service_account"}, yes. Its private_key begins with -----BEGIN PRIVATE KEY-----. Ask '
        "https://oauth2.example.com/token, and see postgres://reporter@db.example.com:5432/sales for the password."
    )
    assert blank(value, answer) == answer


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [("DB_PASSWORD", "hunter2", "[DB_PASSWORD]"), ("DB_PASSWORD", "test", "test"), ("REGION", "eu-1", "eu-1")],
)
def test_a_short_value_is_blanked_if_it_is_a_password(monkeypatch, name, value, shown):
    monkeypatch.setenv(name, value)
    assert Redactor(Settings(skills={"apple": {"variables": [name]}})).blank(f"got {value}") == f"got {shown}"


def test_a_secret_that_was_cut_short_is_blanked(blank):
    assert blank("abc123def456", shortened(f"a abc123def456 {'.' * 50} abc123def456 z", 20)).split()[1::5] == [
        "[V]",
        "[V]",
    ]


def test_a_long_text_is_blanked_throughout(blank):
    text = f"{'some output ' * 400}{PEM}" * 100
    assert blank(json.dumps(ACCOUNT), text).count("[V]") == 100


def test_printed_parts_reach_no_report_and_no_store(cli, apple, monkeypatch, page_data):
    for name, value in {"PEM": PEM, "ACCOUNT": json.dumps(ACCOUNT), "URL": URL}.items():
        monkeypatch.setenv(name, value)
    Path("skilltrial.yaml").write_text("skills: {apple: {variables: [PEM, ACCOUNT, URL]}}")
    (apple / "scripts/checksum.sh").write_text(
        '#!/bin/bash\necho $PEM\necho "$ACCOUNT" | python3 -m json.tool\nrest=${URL#*//*:}\necho ${rest%@*}\nexit 1\n'
    )
    texts = [cli("run skills --direct --trials 1").text, cli("show 1 --json").out]
    texts += [cli(f"report --format {name}").out for name in ("markdown", "junit", "html", "json")]
    texts.append(str(page_data(cli("report --format html").out)))
    texts += [path.read_bytes().decode(errors="replace") for path in Path("runs").iterdir()]
    assert "[URL]" in texts[0]
    pieces = [piece for line in LINES for piece in (line[:8], line[-8:])] + ["swordfish", "4f9a1c77d2e0", "w0rd-77"]
    assert [piece for piece in pieces if any(piece in text for text in texts)] == []


def test_anthropics_token_is_blanked_like_a_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "sk-or-4f9a1c77d2e0")
    assert Redactor(Settings()).blank("Bearer sk-or-4f9a1c77d2e0") == "Bearer [ANTHROPIC_AUTH_TOKEN]"


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.sampled_from([*':@=&"[{%\n é\udcff', "://", "key", "QUFB", "9" * 20])))
def test_any_long_value_is_one_of_its_own_forms(pieces):
    value = "".join(pieces).strip()
    assert (value in printed_forms("V", value)) == (len(value) >= 8)
