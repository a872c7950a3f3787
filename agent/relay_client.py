"""Stands in for a program or an MCP server inside a sandbox, and passes all that it is asked on to the harness.

It starts for every call of a stub, so it imports little, and only from the standard library.
"""

from __future__ import annotations

import _socket as socket  # `socket` itself takes as long to import as Python does to start
import json
import os
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMMAND_MARK = "SKILLTRIAL_COMMAND_MARK"
"""Names a variable that a host gives the agent's commands, and not the programs that it runs for itself."""


def run_as_server(harness: socket.socket) -> None:
    """Joins stdin and stdout to the harness, until it closes."""
    sources = [0, harness.fileno()]
    while True:
        for source in select.select(sources, [], [])[0]:
            chunk = os.read(source, 1 << 16)
            if source == 0 and chunk:
                harness.sendall(chunk)
            elif source == 0:
                sources.remove(0)
                harness.shutdown(socket.SHUT_WR)
            elif chunk:
                sys.stdout.buffer.write(chunk)
                sys.stdout.flush()
            else:
                return


def run_as_stub(harness: socket.socket, arguments: list[str]) -> None:
    """Sends its arguments, reads and writes the files that it is told to, and ends as it is told to."""
    send(harness, {"arguments": arguments})
    for message in map(json.loads, open(harness.fileno(), "rb", closefd=False)):  # noqa: SIM115
        if "exit" not in message:
            send(harness, use_file(message))
            continue
        try:
            for descriptor, text in ((2, message["errors"]), (1, message["output"])):
                with open(descriptor, "wb", closefd=False) as stream:
                    stream.write(text.encode(errors="replace"))
        except BrokenPipeError:  # as after `| head`
            pass
        sys.exit(message["exit"])
    sys.exit("The trial is over.")


def use_file(message: dict[str, Any]) -> dict[str, str]:
    """Reads or writes a file, or reads stdin for `-`. Its bytes travel as Latin-1, which keeps every one."""
    path = message["path"]
    try:
        if "content" in message:
            with open(path, "wb") as file:
                file.write(message["content"].encode("latin-1"))
            return {}
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            content = file.read(message["limit"] + 1)
        return (
            {"error": "File too large"} if len(content) > message["limit"] else {"content": content.decode("latin-1")}
        )
    except OSError as error:
        return {"error": str(error.strerror)}


def send(harness: socket.socket, message: dict[str, Any]) -> None:
    harness.sendall(json.dumps(message).encode() + b"\n")


if __name__ == "__main__":
    port, token, mode, name, *rest = sys.argv[1:]
    if mode == "program" and (mark := os.environ.get(COMMAND_MARK)) and mark not in os.environ:
        sys.exit(1)  # a host runs git to look around, which must neither count as the agent's call nor change a stub
    connection = socket.socket()
    connection.connect(("127.0.0.1", int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    send(connection, {"token": token, "name": name})
    if mode == "stdin":  # the rest is a program, which reads what the harness sends
        os.dup2(connection.fileno(), 0)
        os.execv(rest[0], rest)
    elif mode == "server":
        run_as_server(connection)
    else:
        run_as_stub(connection, rest)
