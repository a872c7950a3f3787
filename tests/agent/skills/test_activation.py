from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.skills.activation import catalog, parse_slash
from skilltrial.agent.skills.discovery import discover
from skilltrial.harness.skills.targets import EXAMPLES


def test_the_catalog_tells_the_model_when_to_load_a_skill():
    """Trigger rates depend on these words, so a change to them must be meant."""
    assert catalog(discover((EXAMPLES / "checksum",)).skills) == (
        "You have access to the following skills:\n\n- apple: Reports the checksum of the project data file.\n\n"
        "When a skill matches the user's request, load it with the Skill tool and follow its instructions. "
        "If its instructions are already in the conversation, follow them without loading it again."
    )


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
