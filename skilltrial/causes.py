"""The table of causes: every reason why a trial fails, or cannot be measured.

`make docs` writes it into docs/causes.md in this order, so a description is Markdown, with links relative to docs/.
"""

from enum import StrEnum
from typing import Literal, NamedTuple, Self


class Retry(StrEnum):
    """What the engine does about an error. The values are stored."""

    NO = "none"
    """Another attempt would end the same way."""
    AT_END = "retry"
    """The trial gets one more attempt, at the end of the run."""
    REPLAY = "replay"
    """The trial timed out on a busy machine, so its commands are replayed alone before it counts."""
    STOP_MODEL = "stop-model"
    """No trial can succeed on this model. The other models go on."""


class _Row(NamedTuple):
    value: str
    outcome: Literal["fail", "error"]
    description: str
    retry: Retry
    resume_helps: bool
    from_skill: bool


def _fail(value: str, description: str, *, resume_helps: bool = False) -> _Row:
    return _Row(value, "fail", description, Retry.NO, resume_helps, from_skill=False)


def _error(
    value: str, description: str, retry: Retry = Retry.NO, *, resume_helps: bool = True, from_skill: bool = False
) -> _Row:
    return _Row(value, "error", description, retry, resume_helps, from_skill)


class Cause(StrEnum):
    """Why a trial did not pass. The values are stored, so a released one never changes."""

    outcome: Literal["fail", "error"]
    """A fail counts against the skill. An error measured nothing."""
    description: str
    retry: Retry
    resume_helps: bool
    """Whether resuming could get past the error. It cannot mend the settings or suites, which a run keeps."""
    from_skill: bool
    """Whether a change to the skill can itself cause the error."""

    def __new__(cls, *fields: object) -> Self:
        row = _Row._make(fields)
        cause = str.__new__(cls, row.value)
        cause._value_, cause.outcome, cause.description, cause.retry, cause.resume_helps, cause.from_skill = row
        return cause

    # The agent did not finish.
    TURN_LIMIT = _fail("turn-limit", "The agent ran out of turns.")
    TIMEOUT = _fail(
        "timeout",
        "The agent's commands ran out of time; in a trigger case, that is an error, and is retried.",
        resume_helps=True,
    )
    OUTPUT_LIMIT = _fail("output-limit", "The model's reply was cut at its token limit.")
    REFUSED = _fail("refused", "The model or a content filter refused.")
    SKILL_ABORTED = _fail("skill-aborted", "The skill could not be invoked.")
    BAD_CALL = _fail(
        "bad-call", "A mocked tool got a call that [the case rules out](conversations.md#calls-that-end-a-trial)."
    )

    # The trace shows why a check failed.
    WRONG_FORMAT = _fail(
        "wrong-format", "The answer has the right value with extra words, and the last tool call did not fail."
    )
    UNDECLARED_IMPORT = _fail("undeclared-import", "A command lacked a package, and the agent did not get past that.")
    BLOCKED_CONNECTION = _fail("blocked-connection", "A command lacked the network.")
    WRONG_PATH = _fail("wrong-path", "One of the skill's files was sought where it is not, and never found.")
    OVER_LIMIT = _fail("over-limit", "A command passed the [limit](sandbox.md#limits) on processes, memory or disk.")
    MISSING_SCRIPT = _fail("missing-script", "The skill lacks a script that it names.")
    MISSING_PROGRAM = _fail("missing-program", "A script called a program that is not on PATH.")
    SCRIPT_FAILED = _fail(
        "script-failed",
        "The last run of a skill's script failed. Printing a report and exiting 1, as a linter does, is not blamed.",
    )
    ASKED_USER = _fail(
        "asked-user",
        "The agent stopped to ask. An offer of more work does not count, nor a question after a wrong value or file.",
    )
    UNKNOWN_TOOL = _fail(
        "unknown-tool", "The model's last call named a tool that does not exist, such as a script or a skill."
    )
    SKILL_NOT_LOADED = _fail("skill-not-loaded", "The model did not load the skill.")
    NO_TOOL_CALL = _fail(
        "no-tool-call", "The model used no tool at all, where one was needed. Loading a skill does not count as one."
    )

    # A check failed, and the trace shows no deeper reason.
    WRONG_VALUE = _fail("wrong-value", "The checked text is not what was expected.")
    INVALID_JSON = _fail(
        "invalid-json", "The checked text is not JSON. The right JSON in a code fence is `wrong-format`."
    )
    MISSING_FILE = _fail("missing-file", "A checked file is absent.")
    CHANGED_INPUT = _fail("changed-input", "A file that had to stay `unchanged` did not.")
    COMMAND_FAILED = _fail("command-failed", "A check's `command` failed.")
    RUBRIC_FAILED = _fail("rubric-failed", "The judge disagreed with a rubric.")
    SCRIPT_SKIPPED = _fail("script-skipped", "The script in `script_ran` did not run, though the model used tools.")
    WRONG_BEHAVIOUR = _fail("wrong-behaviour", "Another check on conduct did not hold.")
    OVER_BUDGET = _fail("over-budget", "A `max_turns` or `max_tokens` check did not hold.")
    UNWANTED = _fail("unwanted", "What `not` rules out happened.")
    NOT_TRIGGERED = _fail("not-triggered", "In a trigger case, no skill loaded.")
    SIBLING_TRIGGERED = _fail("sibling-triggered", "In a trigger case, only another skill loaded.")
    FALSE_TRIGGER = _fail("false-trigger", "In a trigger case, the skill loaded when it should not.")

    # The suite, the skill or the settings need a fix.
    FIXTURE_FAILED = _error(
        "fixture-failed", "One of the suite's generators or oracles could not run.", resume_helps=False, from_skill=True
    )
    SETUP_FAILED = _error(
        "setup-failed", "One of the suite's set-up commands could not run.", resume_helps=False, from_skill=True
    )
    PYTHON_FAILED = _error(
        "python-failed", "The suite's own Python could not run.", resume_helps=False, from_skill=True
    )
    CHECK_FAILED = _error("check-failed", "One of the suite's checks could not run.", from_skill=True)
    MISSING_SIBLING = _error("missing-sibling", "A skill in `siblings` is absent.", resume_helps=False, from_skill=True)
    MISSING_DEPENDENCY = _error(
        "missing-dependency", "One of the skill's [declared needs](settings.md#a-skill) cannot be met."
    )
    IGNORED_FILE = _error(
        "ignored-file",
        "The trial failed for want of a file that [git ignores](skills.md#files-that-git-ignores).",
        resume_helps=False,
        from_skill=True,
    )
    BAD_INPUT = _error(
        "bad-input", "A file or setting proved wrong only once the trial began.", resume_helps=False, from_skill=True
    )
    SANDBOX_REFUSED = _error(
        "sandbox-refused",
        "The trial failed after [the sandbox](sandbox.md#a-trials-machine) refused something that "
        "an ordinary machine allows, or after a signal [interrupted a held call](sandbox.md#what-is-observed).",
        from_skill=True,
    )
    HARD_CODED_TMP = _error(
        "hard-coded-tmp", "What older runs call `sandbox-refused`, for a path in `/tmp`.", from_skill=True
    )
    UNSUPPORTED = _error(
        "unsupported",
        "The skill needs an MCP tool that the case does not mock (`allowed-tools` lists it, or the agent gave up for "
        "want of it), or the [host](hosts.md#outcomes) cannot run this case or model.",
        resume_helps=False,
        from_skill=True,
    )
    UNANSWERABLE = _error(
        "unanswerable",
        "No check failed, but one could not be answered, as when the [host](hosts.md#outcomes) does not report what it "
        "looks at.",
        resume_helps=False,
    )
    UNCLEAR_ANSWER = _error(
        "unclear-answer",
        "No check failed, but a `number` check [cannot tell](checks.md#when-the-rules-cannot-tell) which number the "
        "answer gives.",
        resume_helps=False,
    )
    UNOBSERVED = _error(
        "unobserved",
        "A check rests on what ran or was read, and this system [could not observe it](sandbox.md#what-is-observed).",
        resume_helps=False,
    )
    NO_JUDGE = _error("no-judge", "The case has a rubric, and the run has no judge.", resume_helps=False)

    # A stored trial cannot be graded again.
    CASE_CHANGED = _error(
        "case-changed",
        "In a [regrade](store.md#regrading-a-run), the case would now give the agent something else.",
        resume_helps=False,
    )
    NO_EVIDENCE = _error(
        "no-evidence", "In a [regrade](store.md#regrading-a-run), what a check needs was not kept.", resume_helps=False
    )

    # A request to a model failed.
    JUDGE_FAILED = _error(
        "judge-failed",
        "The judge gave no verdict; if its server failed, that error decides what is retried.",
        Retry.AT_END,
    )
    USER_FAILED = _error(
        "user-failed",
        "The model that plays the user gave no usable reply; if its server failed, that error decides what is retried.",
        Retry.AT_END,
    )
    MOCK_FAILED = _error(
        "mock-failed",
        "The model that plays a tool gave no usable reply; if its server failed, that error decides what is retried.",
        Retry.AT_END,
    )
    RATE_LIMIT = _error(
        "rate-limit", "The server answered 429, 402 with `Retry-After`, or 413 for a rate limit.", Retry.AT_END
    )
    SERVER_ERROR = _error(
        "server-error", "The server answered 408, 409 or 5xx, or put an error inside a 200.", Retry.AT_END
    )
    CONNECTION_LOST = _error("connection-lost", "The connection dropped.", Retry.AT_END)
    STALLED = _error("stalled", "No whole reply came in time.", Retry.AT_END)
    BAD_REPLY = _error("bad-reply", "The reply was broken or [too large](sandbox.md#limits).", Retry.AT_END)
    CONTEXT_OVERFLOW = _error(
        "context-overflow",
        "The conversation [does not fit](models.md#silently-cut-context).",
        resume_helps=False,
        from_skill=True,
    )
    IMAGES_UNSUPPORTED = _error(
        "images-unsupported",
        "The model [cannot see an image](models.md#images) that it read.",
        resume_helps=False,
        from_skill=True,
    )
    UNREADABLE_TOOL_CALL = _error(
        "unreadable-tool-call",
        "The server [lost or mangled](models.md#lost-tool-calls) the model's tool call, and another try would inflate"
        " the pass rate.",
        from_skill=True,
    )
    LOST_ANSWER = _error("lost-answer", "The server sent [only thoughts, or nothing](models.md#thoughts).")
    API_NOT_SERVED = _error("api-not-served", "The server lacks the API that the host speaks.")
    BAD_REQUEST = _error(
        "bad-request", "The server rejected the request for any other reason.", resume_helps=False, from_skill=True
    )

    # The model cannot be used at all.
    NO_KEY = _error("no-key", "The key is missing.", Retry.STOP_MODEL)
    BAD_KEY = _error("bad-key", "The key is refused.", Retry.STOP_MODEL)
    NO_CREDIT = _error("no-credit", "The account is empty.", Retry.STOP_MODEL)
    UNKNOWN_MODEL = _error("unknown-model", "The model's name is wrong.", Retry.STOP_MODEL, resume_helps=False)
    NO_ENDPOINT = _error("no-endpoint", "The model's URL is missing or unusable.", Retry.STOP_MODEL, resume_helps=False)
    UNREACHABLE = _error(
        "unreachable",
        "The server does not answer; if it has answered before, the trial is retried instead.",
        Retry.STOP_MODEL,
    )
    BAD_CERTIFICATE = _error("bad-certificate", "The server cannot be trusted.", Retry.STOP_MODEL)
    REDIRECTED = _error("redirected", "The server points elsewhere.", Retry.STOP_MODEL)
    TOOLS_UNSUPPORTED = _error("tools-unsupported", "The server rejects tools.", Retry.STOP_MODEL, resume_helps=False)
    TOOLS_DROPPED = _error(
        "tools-dropped", "The server [silently drops tools](models.md#preflight).", Retry.STOP_MODEL, resume_helps=False
    )
    NO_RUNTIME = _error("no-runtime", "For a `local/` model, llama.cpp is missing or did not start.", Retry.STOP_MODEL)
    UNSUPPORTED_MODEL = _error(
        "unsupported-model", "For a `local/` model, llama.cpp cannot load it.", Retry.STOP_MODEL, resume_helps=False
    )
    NETWORK = _error("network", "For a `local/` model, the download failed.", Retry.STOP_MODEL)

    # What runs the trials failed.
    HOST_ERROR = _error(
        "host-error",
        "Another host's program reported an error, exited with a code other than 0, stopped short or never called the"
        " model; if it passed a limit of the sandbox, it is not retried.",
        Retry.AT_END,
    )
    MACHINE = _error("machine", "This machine ran short of memory, disk, processes or open files.", Retry.AT_END)
    SHARED_PORT = _error(
        "shared-port",
        "Two trials wanted [the same port of this machine](sandbox.md#with-the-network). They then take turns.",
        Retry.AT_END,
    )
    BUSY_MACHINE = _error(
        "busy-machine",
        "The trial ran out of [time](suites.md#time) on a busy machine, and its commands did not when replayed alone, "
        "or could not be replayed.",
    )
    WORKER = _error(
        "worker", "The Dask cluster did not finish the trial; a minute with no worker stops the model.", Retry.AT_END
    )
    EXTENSION_FAILED = _error(
        "extension-failed",
        "An [extension](extensions.md) raised an exception, or is missing where the trial ran.",
        from_skill=True,
    )
    HARNESS = _error("harness", "skilltrial itself has a bug.", Retry.AT_END)
    STORE = _error("store", "The store cannot be written, which ends the whole command with exit 3.")
    PREFECT = _error("prefect", "The Prefect server failed, which ends the whole command with exit 3.")
