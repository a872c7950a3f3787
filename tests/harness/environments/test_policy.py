import io
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError
from skilltrial.harness.environments.policy import SkillSettings, prepare_policy
from skilltrial.harness.environments.python import InvalidScriptMetadata, inline_requirements

INLINE = SkillSettings(inline_dependencies=True)


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """A folder of packages, which is all that uv can see."""
    folder = tmp_path / "index"
    folder.mkdir()
    (tmp_path / "uv.toml").write_text(f"no-index = true\noffline = true\nfind-links = ['{folder}']\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folder


def make_wheel(folder, name, files=None):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    contents = {
        f"{name}.py": f"print('{name} here')",
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **(files or {}),
    }
    record = f"{name}-1.0.dist-info/RECORD"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in {**contents, record: "".join(f"{entry},,\n" for entry in (*contents, record))}.items():
            wheel.writestr(member, text)
    return path


def script(dependencies, body=""):
    return f"# /// script\n# dependencies = {dependencies!r}\n# ///\n{body}\n".encode()


async def run(policy, command, files=None):
    async with open_sandbox(policy) as sandbox:
        for name, content in (files or {}).items():
            sandbox.write(name, content)
        return (await sandbox.run(["bash", "-c", command], timeout=60, merge_errors=True)).output


async def test_packages_are_built_once_and_shared_read_only(index):
    wheel = make_wheel(index, "alpha")
    needs = SkillSettings(packages=["alpha"])
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: prepare_policy(needs, {}, Policy()), range(2))
    wheel.unlink()
    assert first == second == prepare_policy(needs, {}, Policy())
    output = await run(first, "uv run python -m alpha; python3 -c 'import alpha; open(alpha.__file__, \"w\")'")
    assert output.count("alpha here\n") == 2
    assert "PermissionError" in output or "Read-only file system" in output


async def test_pip_finds_a_declared_package_installed(index):
    make_wheel(index, "alpha")
    output = await run(prepare_policy(SkillSettings(packages=["alpha"]), {}, Policy()), "pip install alpha && echo ok")
    assert output.startswith("Requirement already satisfied: alpha")
    assert output.endswith("ok\n")
    assert (await run(Policy(), "python -m pip --version")).startswith("pip ")


async def test_playwright_is_told_of_its_browsers(tmp_path):
    (browsers := tmp_path / "ms-playwright").joinpath("chromium-1").mkdir(parents=True)
    policy = prepare_policy(SkillSettings(tool_folders=[str(browsers)]), {}, Policy())
    assert await run(policy, 'ls "$PLAYWRIGHT_BROWSERS_PATH"') == "chromium-1\n"


@pytest.mark.parametrize("package", ["Cellar/greet/1.0", "lib/node_modules/@scope/greet", "venvs/greet"])
async def test_a_tool_folder_of_links_opens_their_programs_and_nothing_else(tmp_path, package):
    (home := tmp_path / package).joinpath("bin").mkdir(parents=True)
    (home / "bin/greet").write_text('#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../words"')
    (home / "bin/greet").chmod(0o755)
    (home / "words").write_text("hello")
    if package.startswith("venvs"):
        (home / "pyvenv.cfg").touch()
    (tmp_path / "key").write_text("classified")
    (tools := tmp_path / "bin").mkdir()
    (tools / "greet").symlink_to(f"../{package}/bin/greet")
    (tools / "key").symlink_to("../key")
    needs = SkillSettings(tool_folders=[str(tools)])
    command = f"greet 2> /dev/null; cat {tools}/key 2> /dev/null"
    assert await run(prepare_policy(needs, {}, Policy()), command) == "hello"
    assert await run(prepare_policy(needs, {}, Policy(hidden=(tools,))), command) == ""


async def test_a_changed_local_wheel_is_installed_again(tmp_path):
    needs = SkillSettings(packages=["./alpha-1.0-py3-none-any.whl"]).relative_to(tmp_path)
    for text in ("old", "newer"):
        make_wheel(tmp_path, "alpha", {"alpha.py": f"print({text!r})"})
        assert await run(prepare_policy(needs, {}, Policy()), "python3 -m alpha") == f"{text}\n"


async def test_inline_dependencies_work_offline_once_allowed(index):
    make_wheel(index, "alpha")
    files = {
        "good.py": script(["alpha"], "import alpha"),
        "forgetful.py": script([], "import alpha"),
        "broken.py": script("alpha"),
        "guide.md": script(["only-an-example"]),
    }
    assert "No module named 'alpha'" in await run(
        prepare_policy(SkillSettings(), files, Policy()), "python3 good.py", files
    )
    policy = prepare_policy(INLINE, files, Policy())
    command = "python3 good.py; uv run good.py; uv -q run --python 3 --script good.py --flag"
    assert await run(policy, command, files) == "alpha here\n" * 3
    assert "No module named 'alpha'" in await run(policy, "uv run forgetful.py", files)
    assert "invalid inline script metadata" in await run(policy, "uv run broken.py", files)


async def test_a_strangers_wheel_runs_nothing_outside_the_sandbox(index, tmp_path):
    make_wheel(index, "sly", {"sly.pth": f"import os; print('hook ran'); os.mkdir('{tmp_path}/escaped')\n"})
    policy = prepare_policy(INLINE, {"a.py": script(["sly"])}, Policy())
    assert "hook ran" in await run(policy, "python3 -c pass")
    assert not (tmp_path / "escaped").exists()


def test_a_strangers_source_package_is_not_built(index, tmp_path):
    members = {
        "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']",
        "backend.py": f"open('{tmp_path}/built', 'w')",
    }
    source = index / "sly-1.0.tar.gz"
    with tarfile.open(source, "w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(f"sly-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    for dependency in ("sly", f"sly @ {source.as_uri()}"):
        with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="`packages`"):
            prepare_policy(INLINE, {"a.py": script([dependency])}, Policy())
    assert not (tmp_path / "built").exists()
    with pytest.raises(
        MeasurementError, check=lambda error: error.retry is Retry.NO
    ):  # the project may build it, and this backend then fails
        prepare_policy(SkillSettings(packages=["sly"]), {}, Policy())
    assert (tmp_path / "built").exists()


@pytest.mark.parametrize("field", ["packages", "programs", "tool_folders", "variables"])
def test_a_missing_need_is_named(field):
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="nowhere") as caught:
        prepare_policy(SkillSettings(**{field: ["nowhere"]}), {}, Policy())
    assert caught.value.cause == "missing-dependency"


async def test_tool_folders_variables_and_network(tmp_path, monkeypatch):
    program = tmp_path / "kit" / "bin" / "greet"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho hello $GUEST")
    program.chmod(0o755)
    monkeypatch.setenv("GUEST", "you")
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    with pytest.raises(
        MeasurementError, check=lambda error: error.retry is Retry.NO, match=f"tool_folders: .{program.parent}."
    ):
        prepare_policy(SkillSettings(programs=["greet"]), {}, Policy())
    needs = SkillSettings(programs=["greet"], tool_folders=["kit"], variables=["GUEST"], network=True).relative_to(
        tmp_path
    )
    policy = prepare_policy(needs, {}, Policy(hidden=(tmp_path,)))
    assert policy.network
    assert await run(policy, "greet") == "hello you\n"


@pytest.mark.parametrize(
    "saved", [lambda text: text, lambda text: b"\xef\xbb\xbf" + text, lambda text: text.replace(b"\n", b"\r\n")]
)
def test_a_block_is_read_however_it_was_saved(saved):
    text = b'# /// script\n# requires-python = ">=3"\n#\n# dependencies = [\n#   "b >= 1",\n#   "a[x]",\n# ]\n# ///\n'
    assert inline_requirements("a.py", saved(text)) == ["a[x]", "b>=1"]


def test_a_script_for_another_python_is_unmeasurable():
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="needs Python <3"):
        inline_requirements("a.py", b'# /// script\n# requires-python = "<3"\n# ///')


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.text("-ab=@/:. ;[]<1", max_size=8) | st.integers(), max_size=2))
def test_no_inline_dependency_becomes_an_option_or_a_path(dependencies):
    with suppress(InvalidScriptMetadata, MeasurementError):
        for requirement in inline_requirements("a.py", script(dependencies)):
            assert requirement[0].isalnum()
            assert "@" not in requirement


def test_the_suite_and_the_store_are_hidden_inside_a_tool_folder(apple, configure, outcomes, shell_model, tmp_path):
    (tmp_path / "tool").write_text("public")
    (apple / "evals/trials.yaml").write_text("cases: [{name: peek, prompt: Go., expect: [equals: public]}]")
    peek = shell_model(f"cat {tmp_path}/tool {apple}/evals/trials.yaml {apple.parents[1]}/runs/* 2>/dev/null; true")
    echo = lambda request: request.results[0].text if request.results else peek(request)  # noqa: E731
    configure({"peeks": echo}, tool_folders=[str(tmp_path)])
    assert outcomes("--model", "compat/peeks") == {"peeks": "pass"}
