"""Measures a sandbox's System V shared memory, semaphores and message queues, which outlast their processes."""

import os

TABLES = ("/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg")
_BYTES_EACH = {b"rss": 1, b"swap": 1, b"nsems": 64, b"cbytes": 1, b"qnum": 64}
"""What the kernel holds for each unit in these columns."""


def bytes_held(table: int) -> int:
    """Adds up one of the `TABLES`. A descriptor shows the namespace of the process that opened it."""
    os.lseek(table, 0, os.SEEK_SET)
    with open(table, "rb", closefd=False) as file:
        columns, *rows = map(bytes.split, file)
    sized = [(at, _BYTES_EACH[name]) for at, name in enumerate(columns) if name in _BYTES_EACH]
    return sum(int(row[at]) * size for row in rows for at, size in sized)
