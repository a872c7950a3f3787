"""The Prefect flow over the steps.

Its tasks are coarse, with asyncio inside: Prefect gives each submitted task its own event loop and several database
writes, which would cost more than a trial and rule out shared connections and rate limits.
"""

from pathlib import Path

from prefect import flow, task
from prefect.artifacts import acreate_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from ..reports.formats import render
from ..reports.summary import Summary
from . import steps

_step = task(cache_policy=NO_CACHE, persist_result=False)
measure, alert = _step(steps.measure), _step(steps.alert)


@_step
async def publish(store_folder: Path, run_id: str) -> "quote[Summary]":
    summary = steps.publish(store_folder, run_id)
    await acreate_markdown_artifact(render(summary, "markdown"), key="skilltrial-pass-rates", description=run_id)
    # Quoted, or Prefect would search every table for futures.
    return quote(summary)


async def run_steps(store_folder: Path, run_id: str, dask: str | None) -> "quote[Summary]":
    await measure(store_folder, run_id, dask)
    await alert(store_folder, run_id)
    return await publish(store_folder, run_id)


run_flow = flow(flow_run_name="{run_id}", persist_result=False)(run_steps)
