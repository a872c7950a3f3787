import re
from typing import Any


def suite_is_sound(trial: Any) -> bool:
    """Checks the suite that the agent wrote for what the skill teaches."""
    evals = trial.outputs / "skills/postage/evals"
    assert (evals / "trials.yaml").is_file(), "there is no suite"
    suite, oracles = (evals / "trials.yaml").read_text(), "".join(path.read_text() for path in evals.glob("*.py"))
    assert "generate:" in suite or "random" in oracles, "no input is generated"
    assert "python:" in suite and oracles, "no oracle computes the price"
    assert not re.search(r"subprocess|runpy|(?:import|from) (?:scripts\.)?postage", oracles), "the oracle is the script"
    for wanted in "trigger: true", "trigger: false", "held_out: true":
        assert wanted in suite, f"no case has {wanted}"
    return True
