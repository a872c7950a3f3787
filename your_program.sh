#!/bin/sh
# The embedded agent, run in the caller's directory: ./your_program.sh -p "/apple"
set -e
root=$(dirname "$(realpath "$0")")
[ -x "$root/.venv/bin/skilltrial" ] || make --silent --directory "$root" setup >&2
exec "$root/.venv/bin/skilltrial" agent "$@"
