"""Runs the project's own agent, which treats skills as Claude Code does and works on any model."""

import re
from functools import partial

from skilltrial.version import VERSION

from ..invocation import Aborted, Invoker, SkillTool
from ..loop import Ended, Loop
from ..providers.conversation import Model
from ..sandbox import Policy, Sandbox
from ..skills.activation import catalog, leading_name, parse_slash
from ..skills.discovery import LOCATIONS, Installed, discover
from ..skills.headers import HEADERS, from_template
from ..subagents import AgentTool, find_subagents
from ..tools.todo import TODO_TOOLS, todo_tools
from ..tools.workspace import WORKSPACE_TOOLS
from ..trace import Trace
from ..user import AskTool, User
from .interface import Adapter, Task

TOOLS = (*WORKSPACE_TOOLS, "Skill", "Agent", "Task", "AskUserQuestion", *TODO_TOOLS)
"""All but the MCP tools."""
_LISTED_IF_NAMED = {
    re.compile(r"AskUserQuestion"): ("AskUserQuestion",),
    re.compile(r"TodoWrite|[Tt]o-?do list"): TODO_TOOLS[:1],
    re.compile(r"Task(?:Create|Update|Get|List)"): TODO_TOOLS[1:],
}


async def run(task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    installed = discover(task.skills_dirs, task.plugin_root, sandbox.outside, sandbox.shared)
    await run_with(installed, task, model, sandbox, trace)


async def run_with(installed: Installed, task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    """Does the task with skills that have already been loaded."""
    task.require_tools(TOOLS, "the embedded agent", "Check its spelling, or use --host claude-code.")
    limits, user = (task.max_turns, task.timeout, task.stop_on_skills), task.user or User()
    loop = Loop(model, sandbox, trace, installed.skills, *limits, user, task.date, _unlisted_tools(task, installed))
    try:
        trace.answer = await _converse(task, installed, loop)
    except Ended as ended:
        trace.ending, trace.answer = ended.ending, ended.answer
    except Aborted as aborted:
        trace.ending, trace.answer = "skill-aborted", str(aborted)


async def _version(policy: Policy) -> str:
    return VERSION


EMBEDDED = Adapter(run, LOCATIONS, uses_header=True, version=_version, own_tokens=900)


def _unlisted_tools(task: Task, installed: Installed) -> set[str]:
    """The tools that nothing here calls for. Listing them would cost tokens, and turns that change no outcome."""
    texts = [task.prompt, task.system_suffix, "AskUserQuestion" * bool(task.user), *(task.tools or ())]
    texts += [] if task.stop_on_skills else [skill.body for skill in installed.skills]
    unnamed = (names for pattern, names in _LISTED_IF_NAMED.items() if not any(map(pattern.search, texts)))
    return {"Task"}.union(*unnamed)


async def _converse(task: Task, installed: Installed, loop: Loop) -> str:
    header = partial(from_template, task.header_template) if task.header_template else HEADERS[task.header]
    shared = WORKSPACE_TOOLS | {tool.spec.name: tool for tool in task.mcp_tools} | todo_tools()
    invoker = Invoker(loop, header, {name: tool for name, tool in shared.items() if task.allows(name)})
    skill_tool, listing = SkillTool(installed, invoker), catalog(installed.skills) * task.allows("Skill")
    agent_tool = AgentTool(find_subagents(loop.sandbox, task.plugin_root), installed, invoker, listing)
    tools = {
        **invoker.subagent_tools,
        **({"Skill": skill_tool} if listing else {}),
        "Agent": agent_tool,
        "Task": agent_tool,
        "AskUserQuestion": AskTool(loop.user, loop.trace),
    }
    tools = {name: tool for name, tool in tools.items() if task.allows(name)}
    conversation, prompt = loop.begin([listing, task.system_suffix], tools), task.prompt
    conversation.items += task.history
    while True:
        loop.disallowed_tools = ()
        for message in await _user_messages(prompt, installed, invoker):
            loop.say(conversation, message)
            skill_tool.shown.add(message)
        answer = await loop.answer(conversation, tools)
        if (prompt := await loop.user.reply(answer, loop.trace)) is None:
            return answer


async def _user_messages(prompt: str, installed: Installed, invoker: Invoker) -> list[str]:
    """Returns one message for each skill that the prompt invokes, or else the prompt itself."""
    skills, arguments = parse_slash(prompt, installed)
    if not skills:
        if reason := installed.broken.get(leading_name(prompt).rpartition(":")[2]):
            raise Aborted(reason)
        return [prompt]
    first = skills[0]
    if not first.user_invocable:
        raise Aborted(f"{first.name} has `user-invocable: false`, so only a model can invoke it. Ask in plain words.")
    texts = [await invoker.invoke(skill, arguments, "slash") for skill in skills]
    if first.forks:
        return [f"The skill {first.name} ran in a separate context. Reply with its result, unchanged:\n\n{texts[0]}"]
    return texts
