"""Opens a model and runs its preflight in the background, for all of its trials to wait on."""

import asyncio
import sys
from contextlib import AsyncExitStack
from functools import partial
from typing import Self

from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError

from ...agent.providers.conversation import Model
from ...agent.providers.registry import open_model
from ...agent.providers.settings import ModelSettings

QUIET_SECONDS = 15


class OpeningModel:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._resources = AsyncExitStack()
        self._checking = asyncio.create_task(self._open_and_check(name, settings))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._checking.cancel()
        await asyncio.gather(self._checking, return_exceptions=True)
        await self._resources.aclose()

    async def checked(self) -> Model:
        """Waits for the model. Raises `MeasurementError` if it could not be opened, or failed its preflight."""
        # One trial's cancellation must not reach a task that the others wait for.
        return await asyncio.shield(self._checking)

    async def _open_and_check(self, name: str, settings: ModelSettings) -> Model:
        model = await self._resources.enter_async_context(open_model(name, settings))
        waiting = f"skilltrial: still waiting for {model.name} to answer its first request."
        notice = asyncio.get_running_loop().call_later(QUIET_SECONDS, partial(print, waiting, file=sys.stderr))
        try:
            await model.preflight()
        except MeasurementError as error:
            if error.retry is not Retry.AT_END:
                raise
            await model.preflight()  # like a trial, it gets a second attempt
        finally:
            notice.cancel()
        return model
