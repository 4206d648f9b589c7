#!/bin/bash
# sandbox.sh FOLDER [PREPARE]: the first process of a node's own mount and PID namespaces. It hides
# what kubelet and containerd would change on the host, runs PREPARE, and then containerd.
set -euo pipefail
folder=$1
(($$ == 1)) || { echo "this runs only in namespaces of its own" >&2; exit 1; }

mount --bind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
# Kubelet insists on these values.
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
  path=${setting%=*}
  echo "${setting#*=}" >"$folder/${path#*/}"
  mount --bind "$folder/${path#*/}" "/proc/sys/$path"
done

for path in /run /var/log /var/lib; do mount -t tmpfs scratch "$path"; done
mkdir /var/lib/kubelet
mount --bind "$folder/kubelet" /var/lib/kubelet
mount --make-shared /var/lib/kubelet

# An overlay, so that /etc/cdi is made for this node alone.
mkdir -p /run/cdi /run/etc/upper /run/etc/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work scratch /etc
mkdir -p /etc/cdi
mount --bind "$folder/cdi" /run/cdi
mount --bind "$folder/etc/cdi" /etc/cdi

if (($# > 1)); then "$2" "$folder"; fi

# Not by exec: the shell reaps the orphans that containerd leaves to it.
containerd --config "$folder/containerd.toml" &
wait $!
