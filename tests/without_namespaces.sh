#!/bin/sh
# Runs a command where the kernel denies user namespaces, as it does in a default Docker container.
exec unshare --user --map-current-user --keep-caps sh -c \
    'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"' sh "$@"
