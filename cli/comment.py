"""Keeps one comment on a pull request up to date. The Action runs it: `python -m skilltrial.cli.comment FILE`."""

import os
import sys
from itertools import count
from pathlib import Path

import httpx

_PAGE_SIZE = 100


def keep_comment(github: httpx.Client, pull_request: str, marker: str, text: str) -> None:
    """Rewrites the comment that starts with `marker`, or adds it. The client's URL is that of the repository."""
    comments, body = f"issues/{pull_request}/comments", {"body": f"{marker}\n{text}"}
    for page in count(1):
        found = github.get(comments, params={"per_page": _PAGE_SIZE, "page": page}).raise_for_status().json()
        for comment in found:
            # Anyone can write the marker, but only a workflow writes under this name.
            if (comment["user"] or {}).get("login") == "github-actions[bot]" and comment["body"].startswith(marker):
                github.patch(f"issues/comments/{comment['id']}", json=body).raise_for_status()
                return
        if len(found) < _PAGE_SIZE:
            break
    github.post(comments, json=body).raise_for_status()


def main(report: Path) -> None:
    """Posts a report. A comment that cannot be posted, as from a fork, is a warning and changes no verdict."""
    env = os.environ
    headers = {"Authorization": f"Bearer {env['GITHUB_TOKEN']}", "Accept": "application/vnd.github+json"}
    repository = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/"
    text = report.read_text(encoding="utf-8") if report.is_file() else ""
    text = text or "## The gate could not run\n\nThe job's log says why.\n"
    try:
        with httpx.Client(base_url=repository, headers=headers, timeout=30) as github:
            marker = f"<!-- skilltrial gate, job {env['GITHUB_JOB']} -->"
            keep_comment(github, env["PULL_REQUEST"], marker, f"{text}\nThis is about commit {env['COMMIT']}.\n")
    except httpx.HTTPError as error:
        why = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        print(
            f"::warning::The comment was not posted ({why}). The workflow needs the permission pull-requests: write, "
            "which a fork's pull request does not get. The job's summary has the report."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
