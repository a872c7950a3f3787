"""Defines and validates one model's block in skilltrial.yaml."""

import re
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, field_validator, model_validator

Api = Literal["chat", "messages", "responses"]

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SECRET_NAME = re.compile(r"authorization|cookie|(^|[-_]|api)(key|token|secret|password)$", re.IGNORECASE)
_SET_BY_THE_AGENT = {"model", "messages", "input", "system", "instructions", "tools", "stream"}


class Price(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """A model's price, in US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)
    """For prompt tokens read from the provider's cache. By default, the same as `input`."""


class ModelSettings(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True):
    """How to reach and call one model. It is stored with every run, so it never holds a secret."""

    base_url: str | None = None
    """Where requests, and the key, go. By default the provider's `*_BASE_URL` variable, or its own service."""
    api: Api | None = None
    """The API format, where it is not the provider's usual one."""
    served_as: str | None = None
    """The name that the server knows. It lets one model run under several names, each with its own settings."""
    key_variable: str | None = None
    """The environment variable that holds the key, in place of the provider's `*_API_KEY`."""
    headers: dict[str, str] = {}
    """Extra HTTP headers. `${NAME}` in a value is read from the environment."""
    parameters: dict[str, Any] = {}
    """Added to each request's body: `temperature`, `max_tokens`, `reasoning`, ..."""
    concurrency: int | None = Field(default=None, ge=1)
    """The most requests at once. Rate limits lower it for a while."""
    tools: Literal["native", "text"] = "native"
    """`text` describes the tools in the prompt, for a model without tool calls."""
    images: bool | None = None
    """Whether the model sees images. By default, only where the provider would say so if it did not."""
    context_window: int | None = Field(default=None, ge=1)
    """Tokens that the server keeps. A longer conversation is an error, not a failure."""
    price: Price | None = None
    """Replaces the published price."""
    retry_deadline: float = Field(default=120, ge=0)
    """Seconds for which one request is retried."""
    request_timeout: float = Field(default=600, gt=0)
    """Seconds that one attempt may take, from connecting to the last byte."""

    @property
    def header_variables(self) -> list[str]:
        return [variable for value in self.headers.values() for variable in VARIABLE.findall(value)]

    @model_validator(mode="before")
    @classmethod
    def _no_literal_key(cls, written: Any) -> Any:
        if isinstance(written, dict) and any(_SECRET_NAME.search(str(name)) for name in written):
            raise ValueError("a key does not belong in this file: export it, and name its variable in key_variable")
        return written

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        return url if url is None else check_url(url)

    @field_validator("key_variable")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable in capitals, such as MY_API_KEY, not the key")
        return name

    @field_validator("headers")
    @classmethod
    def _no_literal_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII):
                raise ValueError("a header's name holds only letters, digits, '-' and '_'")
            if not value.isprintable():
                raise ValueError(f"{name} holds a line break or a control character")
            if _SECRET_NAME.search(name) and not VARIABLE.search(value):
                raise ValueError(f"{name} would be stored with each run: name a variable, as in ${{MY_API_KEY}}")
        return headers

    @field_validator("parameters")
    @classmethod
    def _only_options(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(_SET_BY_THE_AGENT & parameters.keys()):
            raise ValueError(f"remove {', '.join(taken)}, which the agent sets")
        return parameters


def check_url(url: str) -> str:
    """Validates a base URL, and returns it trimmed. The ValueError never repeats it, as it may hold a key."""
    url = url.strip()
    parts = urlsplit(url)
    if parts.username is not None or any(_SECRET_NAME.search(pair.split("=")[0]) for pair in parts.query.split("&")):
        raise ValueError("the URL holds a credential, which would be stored with each run: use key_variable or headers")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"[\0- ]", url):
        raise ValueError("give a whole URL, such as http://localhost:8080/v1")
    return url
