#!/bin/sh
# numba will not even read a cache that it cannot write to, so the image's copy goes to a writable place first.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/numba-cache/." "$NUMBA_CACHE_DIR"
exec hardness-monitor "$@"
