import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from skilltrial.cli import comment

ROOT = Path(__file__).parents[1]
STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]


def script_of(name):
    return next(step["run"] for step in STEPS if step.get("name") == name)


def test_no_expression_is_spliced_into_a_shell_line():
    jobs = [
        job for path in ROOT.glob("docs/workflows/*.yml") for job in yaml.safe_load(path.read_text())["jobs"].values()
    ]
    scripts = [step["run"] for step in STEPS + [step for job in jobs for step in job["steps"]] if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


@pytest.fixture
def gate_step(gate, tmp_path):
    (tmp_path / "skilltrial").symlink_to(sys.prefix)

    def run(**inputs):
        usual = {
            "ARGUMENTS": "--direct\n--model=scripted/careful",
            "ACCEPT_SUITE": "false",
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        }
        command = ["bash", "-eo", "pipefail", "-c", script_of("Run the gate")]
        return subprocess.run(command, env=os.environ | usual | inputs, capture_output=True).returncode

    return run


def test_the_gate_step_keeps_inputs_as_text_and_reports_a_regression(gate_step, edit, tmp_path):
    edit("skills/apple/scripts/checksum.sh", "sha256sum", "md5sum")
    Path("skills").rename("my $(touch spliced) skills")
    assert gate_step(BASE="main", ARGUMENTS="my $(touch spliced) skills\n\n--direct\n--model=scripted/careful\n") == 1
    assert "<failure" in (tmp_path / "skilltrial-runs/junit.xml").read_text()
    assert not Path("spliced").exists()
    for report in "summary.md", "skilltrial-report.md":
        assert (tmp_path / report).read_text().startswith("## Regression")


@pytest.fixture
def github():
    """A stand-in for GitHub's API for the comments on pull request 7 of o/r, with its paths and its paging."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            size, page = int(query["per_page"][0]), int(query["page"][0])
            self.answer("/repos/o/r/issues/7/comments", 200, lambda: server.comments[size * (page - 1) : size * page])

        def do_POST(self):
            comment = {"id": len(server.comments), "user": {"login": "github-actions[bot]"}} | self.sent()
            self.answer("/repos/o/r/issues/7/comments", 201, lambda: server.comments.append(comment))

        def do_PATCH(self):
            number, sent = int(self.path.rpartition("/")[2]), self.sent()
            self.answer(f"/repos/o/r/issues/comments/{number}", 200, lambda: server.comments[number].update(sent))

        def sent(self):
            return json.loads(self.rfile.read(int(self.headers["content-length"])))

        def answer(self, path, status, act):
            is_allowed = self.headers["authorization"] == "Bearer good" and urlsplit(self.path).path == path
            body = json.dumps(act() if is_allowed else None).encode()
            self.send_response(status if is_allowed else 403)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.comments = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_one_comment_is_kept_up_to_date(github, tmp_path, monkeypatch, capsys):
    variables = {"GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}", "GITHUB_REPOSITORY": "o/r", "COMMIT": "c0"}
    for name, value in (variables | {"GITHUB_JOB": "gate", "GITHUB_TOKEN": "good", "PULL_REQUEST": "7"}).items():
        monkeypatch.setenv(name, value)
    planted = {"user": {"login": "someone"}, "body": "<!-- skilltrial gate, job gate -->"}
    github.comments += [planted | {"id": number} for number in range(120)]
    (tmp_path / "skilltrial").symlink_to(sys.prefix)
    (report := tmp_path / "skilltrial-report.md").write_text("## Regression")
    subprocess.run(["bash", "-ec", script_of("Comment on the pull request")], cwd=tmp_path, check=True)
    assert "## Regression" in github.comments[120]["body"]

    for text, expected in ("## No regression", "## No regression"), ("", "could not run"):
        report.write_text(text)
        comment.main(report)
        assert (len(github.comments), expected in github.comments[120]["body"]) == (121, True)
    assert {found["body"] for found in github.comments[:120]} == {planted["body"]}

    monkeypatch.setenv("GITHUB_TOKEN", "a fork's")
    comment.main(report)
    assert capsys.readouterr().out.startswith("::warning::The comment was not posted (403).")


@pytest.mark.parametrize("checked_out", ["the merge", "the branch"])
def test_a_pull_request_is_not_blamed_for_what_main_did_meanwhile(gate_step, git, commit, edit, checked_out):
    stale = git("rev-parse", "HEAD").strip()
    git("switch", "--create", "change")
    Path("README.md").write_text("Harmless.")
    commit()
    head = git("rev-parse", "HEAD").strip()
    git("switch", "main")
    edit("skills/apple/evals/trials.yaml", "name: checksum", "name: digest")
    commit()
    git("update-ref", "refs/remotes/origin/main", "main")
    git("switch", "--detach", "main" if checked_out == "the merge" else "change")
    git("merge", "--no-edit", "change" if checked_out == "the merge" else "HEAD")
    assert gate_step(BASE="", PULL_REQUEST_HEAD=head, GITHUB_BASE_REF="main") == 0
    if checked_out == "the merge":
        assert gate_step(BASE=stale) == 4


@pytest.mark.parametrize(
    ("restricted", "has_sudo", "said"),
    [
        ("1", True, "sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
        ("1", False, "::warning::"),
        ("0", True, ""),
        (None, True, ""),
    ],
)
def test_namespaces_are_switched_on_only_where_they_are_restricted(tmp_path, restricted, has_sudo, said):
    nightly = yaml.safe_load((ROOT / "docs/workflows/nightly.yml").read_text())["jobs"]["nightly"]["steps"]
    ours, theirs = (step["run"] for step in STEPS + nightly if step.get("name") == "Allow user namespaces")
    assert ours == theirs
    stubs = {
        "sysctl": f"echo {restricted}" if restricted else "exit 255",
        "sudo": 'echo sudo "$@"' if has_sudo else "exit 1",
    }
    for name, script in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    output = subprocess.check_output(
        ["/bin/bash", "-eo", "pipefail", "-c", ours], env={"PATH": str(tmp_path)}, text=True
    )
    assert output.startswith(said) and bool(output) == bool(said)
