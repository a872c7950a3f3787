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
        self._opening = asyncio.create_task(self._resources.enter_async_context(open_model(name, settings)))
        self._checking = asyncio.create_task(self._check())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._checking.cancel()
        self._opening.cancel()
        await asyncio.gather(self._checking, self._opening, return_exceptions=True)
        await self._resources.aclose()

    async def opened(self) -> Model:
        """Raises `MeasurementError` if the model could not be opened, or has already failed its preflight."""
        return await _shared(self._checking if self._checking.done() else self._opening)

    async def checked(self) -> Model:
        return await _shared(self._checking)

    async def _check(self) -> Model:
        model = await self._opening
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


async def _shared(step: asyncio.Task[Model]) -> Model:
    """One trial's cancellation must not reach a step that the others wait for."""
    return await asyncio.shield(step)
