#!/bin/sh
# Runs a command in a network namespace that has only loopback, so that nothing it starts can reach another machine.
exec unshare --user --map-current-user --keep-caps --net sh -c \
    'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"' sh "$@"
