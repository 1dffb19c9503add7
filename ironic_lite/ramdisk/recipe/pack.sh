#!/bin/bash
# pack.sh FILE TREE KERNEL: make the ramdisk FILE of the root file system TREE, which is used up.
set -euo pipefail
file=$1 root=$2 kernel=$3
recipe=$(dirname "$0")
early=$root.early

install "$recipe/init" "$root/init"
install "$recipe/poweroff" "$root/usr/sbin/poweroff"
ln -sf poweroff "$root/usr/sbin/reboot"
# The agent erases disks, so it is only compiled here: nothing may import or start it.
rm -rf "$root"/usr/local/lib/python3*/dist-packages/ironic_python_agent/tests
# A file that does not compile, such as a template in some library, is no reason to stop.
chroot "$root" python3 -I -S -m compileall -qq -j0 /usr/local/lib || true

# Unpacking a whole root file system is slow, and takes memory; a squashfs unpacks only what is read.
mkdir "$early"
mksquashfs "$root" "$early/root.squashfs" -comp lz4 -Xhc -b 64K -quiet -no-progress
rm -r "$root"
install "$recipe/early-init" "$early/init"
bash "$recipe/initramfs.sh" "$file" "$early" "$kernel" loop squashfs overlay
