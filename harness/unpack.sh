#!/bin/bash
# unpack.sh SUITE PACKAGE FOLDER: unpacks the current version of a package from a Debian suite, such
# as trixie or testing. Apt checks the signatures, with sources and lists apart from the machine's.
set -euo pipefail
(($# == 3)) || { echo "usage: $0 SUITE PACKAGE FOLDER" >&2; exit 2; }
folder=$(realpath -m "$3")
mkdir -p "${folder%/*}"
work=$(mktemp -d "${folder%/*}/.unpack-XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

mkdir -p lists/partial none
keys=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keys target=Packages] http://deb.debian.org/debian $1 main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
  -o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$work"
  -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update --error-on=any
"${apt[@]}" download "$2"
dpkg-deb --extract ./*.deb files
mv --no-target-directory files "$folder"  # whole or not at all
