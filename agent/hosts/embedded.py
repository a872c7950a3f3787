"""Runs the project's own agent, which treats skills as Claude Code does and works on any model."""

from functools import partial
from importlib.metadata import version

from ..invocation import Aborted, Invoker, SkillTool
from ..loop import Ended, Loop
from ..providers.conversation import Model
from ..sandbox import Policy, Sandbox
from ..skills.activation import catalog, leading_name, parse_slash
from ..skills.discovery import LOCATIONS, Installed, discover
from ..skills.headers import HEADERS, from_template
from ..tools.workspace import WORKSPACE_TOOLS
from ..trace import Trace
from .interface import Adapter, Task


async def run(task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    await run_with(discover(task.skills_dirs, task.plugin_root, sandbox.outside), task, model, sandbox, trace)


async def run_with(installed: Installed, task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    """Does the task with skills that have already been loaded."""
    loop = Loop(model, sandbox, trace, installed.skills, task.max_turns, task.timeout, task.stop_on_skills)
    try:
        trace.answer = await _converse(task, installed, loop)
    except Ended as ended:
        trace.ending, trace.answer = ended.ending, ended.answer
    except Aborted as aborted:
        trace.ending, trace.answer = "skill-aborted", str(aborted)


async def _version(policy: Policy) -> str:
    return version("skilltrial")


EMBEDDED = Adapter(run, LOCATIONS, uses_header=True, version=_version, own_tokens=700)


async def _converse(task: Task, installed: Installed, loop: Loop) -> str:
    header = partial(from_template, task.header_template) if task.header_template else HEADERS[task.header]
    invoker = Invoker(loop, header, WORKSPACE_TOOLS)
    skill_tool = SkillTool(installed, invoker)
    listing = catalog(installed.skills)
    tools = WORKSPACE_TOOLS | ({skill_tool.spec.name: skill_tool} if listing else {})
    conversation = loop.begin("\n\n".join(filter(None, (listing, task.system_suffix))), tools)
    answer = ""
    for prompt in (task.prompt, *task.replies):
        loop.disallowed_tools = ()
        for message in await _user_messages(prompt, installed, invoker):
            loop.say(conversation, message)
            skill_tool.shown.add(message)
        answer = await loop.answer(conversation, tools)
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
