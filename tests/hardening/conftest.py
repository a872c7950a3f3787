import json

import pytest
from skilltrial.agent.scripted.exchange import Call


@pytest.fixture
def shell_model():
    """A model that runs these commands, and then answers."""

    def build(*commands, answer="done"):
        def model(request):
            turn = len(request.results)
            return Call("Bash", {"command": commands[turn]}) if turn < len(commands) else answer

        return model

    return build


@pytest.fixture
def configure(project_folder, scripted_server):
    """Writes skilltrial.yaml for these models and the careful one, with the skill's needs."""

    def write(models=None, **needs):
        server = scripted_server(models)
        settings = {"base_url": server.url, "retry_deadline": 0}
        names = [*(models or {}), "careful"]
        project = {"models": {f"compat/{name}": settings for name in names}, "skills": {"apple": needs}}
        (project_folder / "skilltrial.yaml").write_text(json.dumps(project))

    return write


@pytest.fixture
def outcomes(cli):
    """Runs one trial a model, and gives each model's `pass`, `error` or cause of failure."""

    def run(*options):
        cells = cli("run skills --direct --json --trials 1", *options).json["cells"]
        return {
            cell["model"].partition("/")[2]: "pass"
            if cell["passed"]
            else "error"
            if cell["errors"]
            else min(cell["causes"])
            for cell in cells
        }

    return run
