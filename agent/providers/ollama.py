"""Ollama's context window, which its Chat Completions endpoint neither reports nor enforces aloud."""

import httpx
from pydantic import BaseModel, ValidationError

from .connections import Connections
from .endpoint import Endpoint


class _Loaded(BaseModel):
    name: str
    context_length: int | None = None


class _Running(BaseModel):
    models: list[_Loaded]


async def loaded_context_window(endpoint: Endpoint, connections: Connections) -> int | None:
    """Known only once the model has answered, and only to recent versions."""
    response = await connections.send(httpx.URL(endpoint.base_url.removesuffix("/v1") + "/api/ps"), None, {})
    try:
        running = _Running.model_validate_json(response.body)
    except ValidationError:
        return None
    names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")
    return next((model.context_length for model in running.models if model.name.lower() in names), None)
