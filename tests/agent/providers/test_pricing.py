import pytest
from skilltrial.agent.providers.apis import api_format
from skilltrial.agent.providers.pricing import Tokens
from skilltrial.agent.providers.registry import estimate_cost
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Raw


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        ("chat", {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}),
        ("chat", {"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 107, "prompt_cache_hit_tokens": 60}),
        ("messages", {"input_tokens": 40, "output_tokens": 7, "cache_read_input_tokens": 60}),
        ("responses", {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}),
    ],
)
def test_counts_mean_the_same_in_every_api(api, usage):
    assert api_format(api).read_tokens(usage) == Tokens(input=100, output=7, cache_read=60)


@pytest.mark.parametrize(
    ("name", "settings", "cost"),
    [
        ("anthropic/claude-haiku-4-5", {}, 0.001 * 1 + 0.0001 * 5),
        ("anthropic/quick", {"served_as": "claude-haiku-4-5"}, 0.001 * 1 + 0.0001 * 5),
        ("gemini/gemini-2.5-flash", {}, 0.001 * 0.3 + 0.0001 * 2.5),
        ("openai/no-such-model", {}, None),
        ("compat/gpt-4o", {"base_url": "http://localhost:1/v1"}, None),
        ("compat/gpt-4o", {"base_url": "https://gateway.invalid/v1"}, None),
        ("compat/m", {"price": {"input": 2, "output": 10}}, 0.001 * 2 + 0.0001 * 10),
        ("scripted/careful", {}, 0),
        ("local/any/model", {}, 0),
    ],
)
def test_a_price_is_known_or_none(name, settings, cost):
    assert estimate_cost(name, ModelSettings(**settings), input_tokens=1000, output_tokens=100) == pytest.approx(cost)


async def test_cache_reads_and_writes_have_their_own_prices(connect, conversation):
    usage = {"input_tokens": 10, "output_tokens": 0, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 80}
    reply = {"content": [{"type": "text", "text": "42"}], "stop_reason": "end_turn"}
    model, _ = await connect(Raw(200, reply | {"usage": usage}), Raw(200, reply), name="anthropic/claude-haiku-4-5")
    assert (await model.reply(conversation)).usage.cost == pytest.approx((10 + 1000 * 0.1 + 80 * 1.25) / 1e6)
    assert (await model.reply(conversation)).usage.cost is None


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.75),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": None}}, None),
        ({"cost": 0, "is_byok": True}, None),
    ],
)
def test_openrouters_upstream_cost_is_added_only_with_ones_own_key(api, usage, cost):
    assert api_format(api).read_tokens(usage).billed == cost
