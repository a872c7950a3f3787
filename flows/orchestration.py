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

measure = task(cache_policy=NO_CACHE, persist_result=False)(steps.measure)


@task(cache_policy=NO_CACHE, persist_result=False)
async def publish(store_folder: Path, run_id: str) -> "quote[Summary]":
    summary = steps.publish(store_folder, run_id)
    await acreate_markdown_artifact(render(summary, "markdown"), key="skilltrial-pass-rates", description=run_id)
    # Quoted, or Prefect would search every table for futures.
    return quote(summary)


@flow(flow_run_name="{run_id}", persist_result=False)
async def run_flow(store_folder: Path, run_id: str) -> "quote[Summary]":
    await measure(store_folder, run_id)
    return await publish(store_folder, run_id)
