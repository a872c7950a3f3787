import subprocess
import sys
from contextlib import suppress

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox


async def test_write_read_and_list(sandbox, bash):
    sandbox.write("a/b/c.txt", "a longer text")
    sandbox.write(sandbox.project / "a/./b/../b/c.txt", b"short")
    await bash(sandbox, 'ln -s "$PWD/a" link; mkdir empty')
    assert sandbox.read("link/b/c.txt", 100) == b"short"
    assert sandbox.read("a/b/c.txt", 2) == b"sh"
    assert sandbox.files() == ["a/b/c.txt", "link"]
    assert sandbox.files("link") == ["b/c.txt"]


@pytest.mark.parametrize("path", ["{secret}", "file", "folder/secret.txt", "../../../../../../../..{secret}"])
async def test_no_path_leads_outside(sandbox, secret, path):
    project = sandbox.outside()
    (project / "file").symlink_to(secret)
    (project / "folder").symlink_to(secret.parent)
    path = path.format(secret=secret)
    assert (project / path).read_text() == "classified"
    with pytest.raises((PermissionError, FileNotFoundError)):
        sandbox.read(path, 100)
    with pytest.raises((PermissionError, FileNotFoundError)):
        sandbox.files("folder")
    with suppress(PermissionError):  # in a private /tmp, this makes a file of the sandbox's own
        sandbox.write(path, "changed")
    assert secret.read_text() == "classified"


async def test_readable_and_hidden_paths_are_as_for_commands(secret, tmp_path):
    public = tmp_path / "public"
    public.write_text("public")
    async with open_sandbox(Policy(readable=(tmp_path,), hidden=(secret.parent,))) as sandbox:
        assert sandbox.read(public, 100) == b"public"
        assert sandbox.files(tmp_path) == ["public"]
        with pytest.raises(PermissionError):
            sandbox.write(public, "")
        for path in (
            secret,
            f"{tmp_path}//outside/secret.txt",
            f"{tmp_path}/./outside/secret.txt",
            "/proc/self/environ",
        ):
            with pytest.raises(PermissionError):
                sandbox.read(path, 100)


@pytest.mark.parametrize("path", ["fifo", "loop", ".", "a\0b", "\ud800", "x/" * 3000], ids=range(6))
async def test_what_is_not_a_file_is_an_error_and_never_blocks(sandbox, bash, path):
    await bash(sandbox, "mkfifo fifo; ln -s loop loop")
    with pytest.raises(OSError):
        sandbox.read(path, 100)
    with pytest.raises(OSError):
        sandbox.write(path, "text")


async def test_a_swap_under_way_never_reveals_the_outside(sandbox, secret):
    sandbox.write("folder/secret.txt", "harmless")
    swap = f"""
import os
os.symlink({str(secret.parent)!r}, "link")
for _ in range(3000):
    for names in ("folder", "aside"), ("link", "folder"), ("folder", "link"), ("aside", "folder"):
        os.rename(*names)
"""
    seen = set()
    # Not a command: its renames would wait for this event loop, and so seldom fall in the middle of a read.
    with subprocess.Popen([sys.executable, "-Sc", swap], cwd=sandbox.outside()) as swapping:
        while swapping.poll() is None:
            with suppress(OSError):
                seen.add(sandbox.read("folder/secret.txt", 100))
    assert (swapping.returncode, seen) == (0, {b"harmless"})
