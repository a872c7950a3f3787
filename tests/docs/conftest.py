import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from skilltrial.harness.skills.targets import EXAMPLES

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Page:
    path: Path

    @property
    def name(self):
        return self.path.stem

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def prose(self):
        return FENCE.sub("", self.text)

    @property
    def blocks(self):
        """The language and the text of each fenced block."""
        return FENCE.findall(self.text)

    def code(self, language):
        return [text for written_in, text in self.blocks if written_in == language]

    def rows_under(self, heading):
        """The cells of the section's table, without its head."""
        section = self.prose.split(f"# {heading}\n")[1].split("\n#")[0]
        return [line[2:-2].split("|") for line in section.splitlines() if line.startswith("| ")][1:]


PAGES = [Page(path) for path in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")))]
GUIDED = ("tutorial", "adopting")
"""Their commands need a project of their own."""


def pytest_generate_tests(metafunc):
    """A test that takes one of these names runs on every such page or block."""
    values = {
        "page": [(page, page) for page in PAGES],
        "shell_blocks": [(page, page.code("sh")) for page in PAGES if page.code("sh") and page.name not in GUIDED],
        "yaml_block": [(page, text) for page in PAGES for text in page.code("yaml")],
        "python_block": [(page, text) for page in PAGES for text in page.code("python")],
    }
    for name in values.keys() & set(metafunc.fixturenames):
        metafunc.parametrize(name, [pytest.param(value, id=page.name) for page, value in values[name]])


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def manual():
    """The pages by name."""
    return {page.name: page for page in PAGES}


@pytest.fixture
def shell(project_folder, monkeypatch):
    """Runs a line in the project, with none of the user's git settings."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Reader")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "reader@example.com")
    return lambda line: subprocess.run(line, shell=True, check=True, cwd=project_folder)


@pytest.fixture
def sales_report(project_folder):
    """The skill that the manual's examples use."""
    return Path(shutil.copytree(EXAMPLES / "csv-report" / "sales-report", project_folder / "skills" / "sales-report"))
