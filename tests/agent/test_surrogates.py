import json

from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.surrogates import without_half_pairs


@settings(settings.get_profile("fuzz"))
@given(
    st.lists(
        st.sampled_from(["\ud83d", "\ude00", "\\", "\\ud83d", "\U0001f600"]) | st.text(max_size=2), max_size=14
    ).map("".join)
)
def test_only_half_pairs_are_replaced(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert json.loads(without_half_pairs(json.dumps(text))) == expected
