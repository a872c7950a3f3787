"""Confines commands on macOS, with a sandbox-exec profile."""

import json

from .command import Command

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

_BASE = """
(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
    (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.usrstack64" "kern.version"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
; Process pools.
(allow ipc-posix-sem ipc-posix-shm)
(allow system-socket (socket-domain AF_UNIX))
; bash 3.2 may put a here-document in a shared folder, once it has found that writable, and unlinks it at once.
(allow file-write-data (literal "/private/tmp" "/private/var/tmp"))
(allow file-read* file-write* (regex #"^/private/(var/)?tmp/sh-thd[^/]*$"))
"""
_NETWORK = """
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))
"""


def sandbox_exec(command: Command) -> list[str]:
    """Returns the arguments to put before a command in order to confine it."""
    paths, policy = command.paths, command.policy
    # The last rule that matches decides, so longer paths come later, and `deny` after `allow`.
    reading = sorted([(path, "allow") for path in paths.readable] + [(path, "deny") for path in paths.hidden])
    rules = [
        _BASE,
        *(f"({verdict} file-read-data file-map-executable {_beneath(path)})" for path, verdict in reading),
        *(
            f"(allow file-read* file-read-data file-map-executable file-write* {_beneath(path)})"
            for path in paths.writable
        ),
        *(f"(allow network-bind network-inbound (local unix-socket {_beneath(path)}))" for path in paths.writable),
        *(f"(allow network-outbound (remote unix-socket {_beneath(path)}))" for path in paths.writable),
        *(f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in policy.ports),
        _NETWORK if policy.network else "",
    ]
    return [SANDBOX_EXEC, "-p", "\n".join(rules)]


def _beneath(path: str) -> str:
    return f"(subpath {json.dumps(path, ensure_ascii=False)})"
