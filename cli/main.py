"""The `skilltrial` command."""

import sys

from cyclopts import App, CycloptsError, Parameter
from skilltrial.errors import InputError, MeasurementError

from .agent import agent
from .authoring import init, lint
from .stored import prune, replay, report, runs, show

BAD_INPUT = 2
NOT_MEASURED = 3
INTERRUPTED = 130


def _version() -> str:
    from skilltrial.version import VERSION

    return VERSION


app = App(
    name="skilltrial",
    help="Does an Agent Skill work, on which models, and did this change break it?",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative_iterable=(), negative_none=(), show_default=False),
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
# These load when they are called, since their options come from the settings model, which is slow to import.
_MEASURING = {
    "run": "Run suites and tabulate pass rates.",
    "gate": "Say whether a change broke a skill: pass (0), regression (1), could not measure (3) or inconclusive (4).",
    "nightly": "Run with new fixtures, and compare each cell with its earlier nights.",
    "mutate": "Plant small breaks in a skill, and say which ones its suite catches.",
    "regrade": "Apply today's checks to a stored run, without calling the agent's model, and show what changed.",
}
for position, (name, summary) in enumerate(_MEASURING.items()):
    app.command(f"{__package__}.measuring:{name}", name=name, help=summary, sort_key=position)
for position, command in enumerate((runs, report, show, replay, init, lint, prune, agent), len(_MEASURING)):
    app.command(command, sort_key=position)


def main(arguments: list[str] | None = None) -> int:
    try:
        return app(arguments) or 0
    except CycloptsError:
        return BAD_INPUT
    except InputError as error:
        return _complain(error, BAD_INPUT)
    except MeasurementError as error:
        return _complain(error, NOT_MEASURED)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        # Python would exit 1, which a CI job reads as a regression.
        import traceback

        return _complain(traceback.format_exc(), NOT_MEASURED)


def _complain(problem: object, exit_code: int) -> int:
    from ..harness.wording import visible

    print(f"skilltrial: {visible(str(problem))}", file=sys.stderr)
    return exit_code
