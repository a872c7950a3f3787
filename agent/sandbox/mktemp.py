"""Provides a `mktemp` for macOS, whose own ignores TMPDIR unless it is given a template.

It would use the user's temporary folder, which a trial must not share.
"""

from pathlib import Path

_SCRIPT = """\
#!/bin/sh
flags= prefix=tmp
while getopts :dqut: option; do
    case $option in
        t) prefix=$OPTARG ;;
        [dqu]) flags="$flags -$option" ;;
        *) exec /usr/bin/mktemp "$@" ;;
    esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "${TMPDIR:-/tmp}/$prefix.XXXXXXXXXX"
"""


def install_mktemp(folder: Path) -> None:
    """Writes the program into a folder that comes before the system's on PATH."""
    (folder / "mktemp").write_text(_SCRIPT)
    (folder / "mktemp").chmod(0o755)
