#!/bin/bash
# agent.sh OUT ROOTFS DEBS PYTHON PIP_ARGUMENT...: the agent's ramdisk, as OUT/initrd.
# The agent erases disks, so this only copies it: nothing here may import or start it.
set -euo pipefail
out=$1 rootfs=$2 debs=$3 python=$4
shift 4
recipes=$(dirname "$0")
root=$out/root
site=$root/usr/local/lib/python3.11/dist-packages

cp --archive --link "$rootfs/root" "$root"
cp --recursive --remove-destination "$recipes/agent-root/." "$root"
ln -sf ../bin/busybox "$root/usr/sbin/udhcpc"
ln -sf busybox "$root/usr/bin/hexdump"
ln -sf poweroff "$root/usr/sbin/reboot"
"$python" -m pip install --target "$site" --no-warn-conflicts "$@"
rm -rf "$site/ironic_python_agent/tests"

# Unpacking a whole root file system is slow on an emulated CPU; a squashfs unpacks only what is read.
mkdir "$out/early"
mksquashfs "$root" "$out/early/root.squashfs" -comp lz4 -Xhc -b 64K -quiet -no-progress
rm -r "$root"
install "$recipes/agent-init" "$out/early/init"
"$recipes/initramfs.sh" "$out/initrd" "$out/early" "$debs" loop squashfs overlay virtio_pci virtio_rng \
    virtio_net virtio_blk virtio_scsi sr_mod isofs vfat nls_cp437 nls_ascii efivarfs
