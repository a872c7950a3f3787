import json
import subprocess
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.agent.scripted.models import MODELS


@pytest.fixture
def git(project_folder):
    def call(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout

    call("init", "--initial-branch=main")
    return call


@pytest.fixture
def commit(git):
    def commit_everything():
        git("add", "--all")
        git("commit", "--message=work")

    return commit_everything


@pytest.fixture
def gate(cli, apple, commit):
    """Gates the work tree against a first commit that holds the checksum skill. A wide --drop keeps it short."""
    commit()
    return lambda more="": cli(f"gate --base main --direct --json --seed 1 --drop 0.5 --model scripted/careful {more}")


@pytest.fixture
def edit():
    def replace(path, old, new):
        text = Path(path).read_text()
        assert old in text
        Path(path).write_text(text.replace(old, new))

    return replace


@pytest.fixture
def served(scripted_server):
    """Serves a scripted model under a name that does not say so, as a language model's would not. Gives the options."""

    def serve(model=MODELS["careful"], name="stand-in"):
        def reply(request):
            move = model(request)
            if isinstance(move, Raw):
                return move
            message = {"role": "assistant", "content": move}
            if isinstance(move, Call):
                function = {"name": move.name, "arguments": json.dumps(move.arguments)}
                message |= {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
            usage = {"prompt_tokens": len(json.dumps(request.body)) // 4, "completion_tokens": 10}
            return Raw(200, {"model": name, "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

        return f"--model compat/{name} --base-url {scripted_server({name: reply}).url}"

    return serve
