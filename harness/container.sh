#!/bin/sh
# container.sh HOST_NAME ACCOUNT_FOLDER COMMAND…: in mount and UTS namespaces of its own, gives a
# program the host name and the service account that it would have in a pod.
set -eu
[ "$(readlink /proc/self/ns/mnt)" != "$(readlink "/proc/$PPID/ns/mnt")" ] ||
  { echo "this runs only in namespaces of its own" >&2; exit 1; }

hostname "$1"
mount -t tmpfs scratch /run
mkdir -p /run/secrets/kubernetes.io
ln -s "$2" /run/secrets/kubernetes.io/serviceaccount
shift 2
exec "$@"
