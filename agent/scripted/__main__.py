"""Runs the scripted server until it is interrupted."""

import argparse
import asyncio
from contextlib import suppress

from .server import ScriptedServer


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m skilltrial.agent.scripted", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    parser.add_argument("--delay", type=float, default=0, help="seconds before each reply")
    parser.add_argument("--fail-rate", type=float, default=0, help="the share of requests that meet a temporary error")
    async with ScriptedServer(**vars(parser.parse_args())) as server:
        print(server.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
