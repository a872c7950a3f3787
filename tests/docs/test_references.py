"""What the manual names exists, and its tables leave nothing out."""

import json
import re
import runpy
from urllib.parse import urlsplit

import pytest
import yaml
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.harness.environments.policy import SkillSettings
from skilltrial.harness.settings import Alerts, GateSettings, Judge, MutateSettings, Settings

SOURCE = ("agent", "cli", "fixtures", "flows", "harness", "reports", "skilltrial")


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def names_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_links_lead_somewhere(page, manual):
    pages = {other.path: other for other in manual.values()}
    links = [urlsplit(target) for target in re.findall(r"\]\(([^)\s]+)\)", page.prose)]

    def resolves(link):
        path = (page.path.parent / link.path).resolve() if link.path else page.path
        return path.exists() and (not link.fragment or link.fragment in anchors_of(pages[path]))

    assert [link.geturl() for link in links if not link.scheme and not resolves(link)] == []


def test_the_readme_lists_every_page(manual):
    listed = set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\.md\)", manual["README"].text, re.MULTILINE))
    assert listed == {name for name, page in manual.items() if page.path.parent.name == "docs"}


def test_named_source_paths_exist(page, root):
    folders = "|".join((*SOURCE, "tests", "benchmarks", "docs"))
    paths = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]*[\w/]", page.text)
    assert [path for path in paths if not (root / path).exists()] == []


def test_named_make_targets_exist(page, root):
    targets = re.findall(r"^([\w-]+):", (root / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"`make ([\w-]+)", page.prose) + re.findall(r"(?m)^make ([\w-]+)", "".join(page.code("sh")))
    assert set(named) <= set(targets)


@pytest.mark.parametrize(
    ("heading", "model"),
    [
        ("Top level", Settings),
        ("A model", ModelSettings),
        ("The judge", Judge),
        ("The gate", GateSettings),
        ("Mutation scores", MutateSettings),
        ("Alerts", Alerts),
        ("A skill", SkillSettings),
    ],
)
def test_every_setting_is_listed_with_its_default(manual, heading, model):
    rows = manual["settings"].rows_under(heading)
    listed = {key: names_in(default) for keys, default, _ in rows for key in names_in(keys)}
    in_file = {name for name, field in model.model_fields.items() if not field.exclude}
    fields = in_file - (ModelSettings.model_fields.keys() if model is Judge else set())

    assert listed.keys() == fields
    for key, defaults in listed.items():
        assert [yaml.safe_load(text) for text in defaults] in ([], [model.model_fields[key].default]), key


def test_every_key_of_a_suite_is_described(manual, root):
    kinds = json.loads((root / "docs/trials.schema.json").read_text())["$defs"].values()
    keys = {key for kind in kinds for key in kind.get("properties", {})}
    text = "".join(manual[page].text for page in ("suites", "fixtures", "checks", "conversations"))
    assert keys - set(re.findall(r"[`{ ](\w+)(?=[`:])", text)) == set()


def test_the_table_of_causes_is_current(manual, root):
    with_table = runpy.run_path(str(root / "docs/write_causes.py"))["with_table"]
    assert manual["causes"].text == with_table(manual["causes"].text), "run `make docs`"
