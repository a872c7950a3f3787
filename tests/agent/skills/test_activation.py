from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.skills.activation import parse_slash
from skilltrial.agent.skills.discovery import discover
from skilltrial.harness.skills.targets import EXAMPLES


@settings(settings.get_profile("fuzz"))
@given(
    st.lists(
        st.sampled_from(["/apple", "/", " ", "\n", ":", "/apple:apple", "/nothing", "'", "\0", "\ud800"])
        | st.text(max_size=2),
        max_size=14,
    ).map("".join)
)
def test_a_slash_command(prompt):
    skills, arguments = parse_slash(prompt, discover((EXAMPLES / "checksum",)))
    assert arguments in prompt
    assert not skills or prompt.strip().lower().startswith("/")
