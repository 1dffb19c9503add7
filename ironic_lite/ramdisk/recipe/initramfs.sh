#!/bin/bash
# initramfs.sh FILE TREE DEBS MODULE...: pack TREE, which holds /init, with busybox and kernel modules.
# The modules are numbered so that loading /modules/* in order satisfies their dependencies.
set -euo pipefail
file=$1 tree=$2 debs=$3
shift 3
mkdir -p "$tree"/{bin,dev,proc,sys,mnt,modules}
cp "$debs/bin/busybox" "$tree/bin/"
number=10
modprobe --config /dev/null --dirname "$debs" --set-version "$(ls "$debs/lib/modules")" --show-depends --all "$@" |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
    while read -r module; do
        cp "$module" "$tree/modules/$((number++))-${module##*/}"
    done
(cd "$tree" && find . | cpio --create --format=newc --owner=0:0 --quiet) >"$file"
rm -r "$tree"
