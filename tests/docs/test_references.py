"""What the manual names exists, and its tables leave nothing out."""

import ast
import json
import re
from urllib.parse import urlsplit

import pytest
import yaml
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.harness.causes.rules import BAD_ENDINGS
from skilltrial.harness.environments import Needs
from skilltrial.harness.project import Alerts, GateSettings, Judge, Project

SOURCE = ("agent", "cli", "fixtures", "flows", "harness", "reports")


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
        ("Top level", Project),
        ("A model", ModelSettings),
        ("The judge", Judge),
        ("The gate", GateSettings),
        ("Alerts", Alerts),
        ("A skill", Needs),
    ],
)
def test_every_setting_is_listed_with_its_default(manual, heading, model):
    rows = manual["settings"].rows_under(heading)
    listed = {key: names_in(default) for keys, default, _ in rows for key in names_in(keys)}
    fields = model.model_fields.keys() - (ModelSettings.model_fields.keys() if model is Judge else set())

    assert listed.keys() == fields
    for key, defaults in listed.items():
        assert [yaml.safe_load(text) for text in defaults] in ([], [model.model_fields[key].default]), key


def test_every_key_of_a_suite_is_described(manual, root):
    kinds = json.loads((root / "docs/trials.schema.json").read_text())["$defs"].values()
    keys = {key for kind in kinds for key in kind.get("properties", {})}
    assert keys - set(re.findall(r"[`{ ](\w+)(?=[`:])", manual["suites"].text)) == set()


def causes_in(nodes):
    """The text that is given as a `cause`, or as the first argument of a class that carries one."""
    carriers = {"Unmeasured", "Cause", "Absent"}
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    for _ in range(3):  # subclasses, and theirs
        carriers |= {kind.name for kind in classes if carriers & set(map(ast.unparse, kind.bases))}

    def assigned(target, value):
        match target, value:
            case ast.Tuple(targets), ast.Tuple(values):
                for pair in zip(targets, values, strict=False):
                    yield from assigned(*pair)
            case ast.Name("cause") | ast.Attribute(attr="cause"), _:
                yield value

    def given(node):
        match node:
            case ast.Call(ast.Name(name), [first, *_]) if name in carriers:
                yield first
            case ast.keyword("cause", value):
                yield value
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                yield from assigned(target, value)

    values = [value for node in nodes for value in given(node)]
    values += [side for value in values if isinstance(value, ast.IfExp) for side in (value.body, value.orelse)]
    return {value.value for value in values if isinstance(value, ast.Constant) and value.value}


def test_the_table_of_causes_has_each_cause_of_the_code_once(manual, root):
    files = [path for folder in SOURCE for path in (root / folder).rglob("*.py")]
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_bytes()))]
    listed = [cause for row in manual["reports"].rows_under("Causes") for cause in names_in(row[0])]

    assert sorted(listed) == sorted(causes_in(nodes) | set(BAD_ENDINGS))
