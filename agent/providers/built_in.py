"""The providers that come with skilltrial. pyproject.toml declares each under `skilltrial.providers`."""

from .endpoint import Provider

OPENAI = Provider(
    "openai", "https://api.openai.com/v1", api="responses", lacks=("messages",), needs_key=True, images=True
)
ANTHROPIC = Provider(
    "anthropic",
    "https://api.anthropic.com",
    path="/v1",
    api="messages",
    lacks=("responses",),
    needs_key=True,
    token_variable="ANTHROPIC_AUTH_TOKEN",
    images=True,
)
GEMINI = Provider(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    lacks=("messages", "responses"),
    needs_key=True,
    images=True,
)
OPENROUTER = Provider("openrouter", "https://openrouter.ai/api/v1", needs_key=True, images=True)
OLLAMA = Provider("ollama", "http://localhost:11434", path="/v1", output_limit="max_tokens", concurrency=1)
COMPAT = Provider("compat")
LOCAL = Provider("local", lacks=("messages", "responses"), built_in=True)
SCRIPTED = Provider("scripted", built_in=True, images=True)
