from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.errors import MeasurementError
from skilltrial.harness.environments.python import InvalidScriptMetadata, inline_requirements

PIECES = ["[", "]", '"', '"a"', '["a', '"]', "==1", ">=3", "@", ";", "os_name", "~=", "{a=1}", "1", ","]
PIECES += ["\n# ", "\\u0000"]


@settings(settings.get_profile("fuzz"))
@given(
    st.sampled_from(["dependencies = ", "requires-python = ", ""]),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=14).map("".join),
)
def test_a_scripts_inline_block(key, value):
    with suppress(InvalidScriptMetadata, MeasurementError):
        listed = inline_requirements("a.py", f"# /// script\n# {key}{value}\n# ///\n".encode())
        assert all(line[0].isalnum() for line in listed or ())
