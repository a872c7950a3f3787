from random import Random
from types import SimpleNamespace

from skilltrial.agent.trace import ToolUse, Trace
from skilltrial.harness.trial.unobserved import typed_events

PIECES = [*";|&\n '\"\\$#>(\0", "&&", "||", "<<a", "${", "a=", "cd ", "sh -c ", "cat ", "python3 ", "b.py"]


def test_any_command_can_be_followed_and_runs_only_what_it_names(tmp_path):
    (tmp_path / "a.py").touch()
    sandbox = SimpleNamespace(project=tmp_path, bin=tmp_path / "bin", env={"PATH": ""})
    files = SimpleNamespace(sandbox=sandbox, shipped={}, name_of_typed=lambda path, folder: f"skill/{path}")

    def certain(command):
        trace = Trace(steps=[ToolUse(name="Bash", arguments={"command": command}, exit_code=0)])
        return [event.file for event in typed_events(trace, files, hosted=False) if event.certain]

    chance = Random(0)
    assert certain("ls && python3 a.py") == ["skill/a.py"]
    assert not any(certain("".join(chance.choices(PIECES, k=12))) for _ in range(300))
