#!/bin/bash
# full_node.sh FOLDER: run by sandbox.sh for a node whose pods have a network and mount the host's
# folders. It gives the node its own /dev, /usr and /home, in which a driver can be installed.
set -euo pipefail
((PPID == 1)) || { echo "this runs only in namespaces of its own" >&2; exit 1; }

# These settings belong to the network namespace.
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,rw /proc/sys/net

# In memory, images and containers are gone at once in the end, and overlays work on any machine.
mkdir -p "$1/root"
mount -t tmpfs -o mode=711 scratch "$1/root"

mkdir -p /run/node/{dev,home,usr,work}
mount -t tmpfs -o mode=755 scratch /run/node/dev
cp -a /dev/{null,zero,full,random,urandom,tty,kmsg} /run/node/dev
mount --move /run/node/dev /dev
mkdir /dev/{pts,shm,mqueue}
mount -t devpts -o newinstance,ptmxmode=666 scratch /dev/pts
ln -s pts/ptmx /dev/ptmx
ln -s /proc/self/fd /dev/fd

mount -t overlay -o lowerdir=/usr,upperdir=/run/node/usr,workdir=/run/node/work scratch /usr

# The checkout or the cache may be below /home, so links lead back to what is there.
mount --rbind /home /run/node/home
mount -t tmpfs -o mode=755 scratch /home
find /run/node/home -mindepth 1 -maxdepth 1 ! -name kubernetes -exec ln -s -t /home {} +

mount --make-rshared /  # as systemd does, among this node's containers only
