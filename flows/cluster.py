"""Runs a plan's trials on a Dask cluster, in batches. The caller still plans, limits and stores every one."""

import asyncio
import secrets
import threading
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from anyio.from_thread import start_blocking_portal
from distributed import Worker, WorkerPlugin, get_worker
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.settings import get_current_settings
from prefect_dask.client import PrefectDaskClient
from pydantic import TypeAdapter
from skilltrial.causes import Cause, Retry
from skilltrial.errors import InputError, MeasurementError
from skilltrial.version import VERSION

from ..agent.providers.registry import split_model_name
from ..harness.record import PlannedTrial, Record
from ..harness.run import Plan
from ..harness.runner import Runner, case_of, open_runner, trial_of
from ..harness.skills.snapshot import Snapshot

_WORKERS_WITHIN_SECONDS = 60
_GATHER_SECONDS = 0.02

# Batches travel as JSON, since Prefect and Dask would each rebuild any collection in search of futures.
_TRIALS, _RECORDS = TypeAdapter(list[PlannedTrial | Record]), TypeAdapter(list[Record])


class _WorkerRunner(WorkerPlugin):
    """Runs a plan's trials on a worker, even a late one. It opens the models once, with the worker's keys."""

    def __init__(self, plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]) -> None:
        self._plan, self._hidden = plan, hidden
        # A copy has not read its suite, which the worker must do with its own extensions.
        self._snapshots = {digest: replace(snapshot) for digest, snapshot in snapshots.items()}

    def setup(self, worker: Worker) -> None:
        self._lock, self._resources = threading.Lock(), ExitStack()
        self._runner: Runner | None = None

    def run(self, trials: list[PlannedTrial | Record]) -> list[Record]:
        with self._lock:
            self._runner = self._runner or self._open()
        return [started.result() for started in [self._portal.start_task_soon(self._runner, trial) for trial in trials]]

    def _open(self) -> Runner:
        if self._plan.product_version != VERSION:
            raise RuntimeError(f"A worker has skilltrial {VERSION}, not {self._plan.product_version}.")
        self._portal = self._resources.enter_context(start_blocking_portal())
        runner = open_runner(self._plan, self._snapshots, self._hidden)
        return self._resources.enter_context(self._portal.wrap_async_context_manager(runner))

    async def teardown(self, worker: Worker) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        # Leaving by an exception cancels the trials that are still under way.
        await asyncio.to_thread(self._resources.__exit__, InterruptedError, InterruptedError(), None)


def batch(plugin_name: str, trials: bytes) -> bytes:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, _WorkerRunner)
    return _RECORDS.dump_json(plugin.run(_TRIALS.validate_json(trials)))


class _Batcher:
    """Gathers the engine's trials into one batch for each of the cluster's threads."""

    def __init__(self, client: PrefectDaskClient, plugin_name: str, size: int) -> None:
        self._client, self._plugin_name, self._size = client, plugin_name, size
        self._open: tuple[list[PlannedTrial | Record], asyncio.Task[list[Record]]] | None = None
        # A Prefect task reports to the server, and a worker elsewhere cannot reach one on our loopback.
        is_shared = urlsplit(get_current_settings().api.url).hostname not in ("127.0.0.1", "localhost", "::1")
        self._batch = task(cache_policy=NO_CACHE, persist_result=False)(batch) if is_shared else batch

    async def run(self, trial: PlannedTrial | Record) -> Record:
        if self._open is None or len(self._open[0]) == self._size:
            trials: list[PlannedTrial | Record] = []
            self._open = trials, asyncio.create_task(self._send(trials))
        trials, sending = self._open
        trials.append(trial)
        place = len(trials) - 1
        return (await sending)[place]

    async def _send(self, trials: list[PlannedTrial | Record]) -> list[Record]:
        await asyncio.sleep(_GATHER_SECONDS)
        if self._open and self._open[0] is trials:
            self._open = None
        try:
            # Dask gives the batch of a worker that dies to another.
            future = self._client.submit(self._batch, self._plugin_name, _TRIALS.dump_json(trials), pure=False)
            return _RECORDS.validate_json(await self._while_workers_remain(future))
        except _NoWorker:
            detail = f"The cluster has had no worker for {_WORKERS_WITHIN_SECONDS} s. Start one."
            retry = Retry.STOP_MODEL
        except Exception as error:
            detail, retry = f"The cluster did not finish the trial: {error}", Cause.WORKER.retry
        return [
            Record(trial=t, outcome="error", cause=Cause.WORKER, detail=detail, retry=retry)
            for t in map(trial_of, trials)
        ]

    async def _while_workers_remain(self, future: Awaitable[bytes]) -> bytes:
        """Waits for a batch, but not for ever once the last worker has gone, as Dask itself would."""
        result = asyncio.ensure_future(future)
        try:
            while not (await asyncio.wait([result], timeout=_WORKERS_WITHIN_SECONDS / 10))[0]:
                await _first_worker(self._client)
            return result.result()
        finally:
            result.cancel()


class _NoWorker(Exception):
    """No worker joined in time."""


async def _first_worker(client: PrefectDaskClient) -> None:
    try:
        await _reply(client.wait_for_workers(1, timeout=_WORKERS_WITHIN_SECONDS))
    except TimeoutError:
        raise _NoWorker(f"no worker joined in {_WORKERS_WITHIN_SECONDS} s") from None


@asynccontextmanager
async def open_cluster(
    address: str, plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]
) -> AsyncIterator[Runner]:
    settings, plugin_name = plan.settings, f"skilltrial-{secrets.token_hex(8)}"
    async with AsyncExitStack() as stack:
        try:
            client = await stack.enter_async_context(
                PrefectDaskClient(address, asynchronous=True, set_as_default=False)
            )
            await _first_worker(client)
        except ValueError as error:
            raise InputError(f"--dask {address}: {error}. Give an address such as tcp://127.0.0.1:8786.") from error
        except (OSError, _NoWorker) as error:
            raise MeasurementError(
                Cause.WORKER, f"--dask {address}: {error}. Start a scheduler there, and a worker."
            ) from error
        await _reply(client.register_plugin(_WorkerRunner(plan, snapshots, hidden), name=plugin_name))
        threads = sum((await _reply(client.nthreads())).values())
        batcher = _Batcher(client, plugin_name, ceil(settings.concurrency / threads))
        # A trial has one request open at a time, so limiting trials here limits requests over the whole cluster.
        limits = {
            name: asyncio.Semaphore(model.concurrency or split_model_name(name)[0].concurrency or settings.concurrency)
            for name, model in settings.models_and_judge.items()
        }

        async def run(work: PlannedTrial | Record) -> Record:
            trial = trial_of(work)
            names = {trial.cell.axes["model"]}
            if settings.judge and case_of(trial.cell, snapshots).calls_judge:
                names.add(settings.judge.model)
            async with AsyncExitStack() as slots:
                for name in sorted(names):
                    await slots.enter_async_context(limits[name])
                return await batcher.run(work)

        try:
            yield run
        finally:
            if client.status == "running":
                await _reply(client.unregister_worker_plugin(plugin_name))


def _reply(call: object) -> Awaitable[Any]:
    """Casts the result of an asynchronous client's method, which is typed as the blocking one's."""
    return cast(Awaitable[Any], call)
