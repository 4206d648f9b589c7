#!/bin/sh
# Tries cellshare on this machine's NVIDIA GPU and writes a report; --help says more.
# The kit's own loader and libraries make it independent of the machine's.
kit=$(dirname -- "$0")
exec "$kit/lib/loader" --library-path "$kit/lib" "$kit/bin/hardware-checks" "$@"
