#!/bin/bash
# rootfs.sh OUT: a Debian tree, in OUT/root, with the programs that the agent calls.
set -euo pipefail
root=$1/root
packages=(
    python3 udev kmod iproute2 busybox util-linux fdisk gdisk parted dosfstools e2fsprogs qemu-utils
    efibootmgr lshw dmidecode pciutils hdparm mdadm ipmitool procps psmisc ca-certificates file ethtool
    stress-ng
)
# A mount namespace of its own, so that an interrupted build leaves nothing mounted.
unshare --mount debootstrap --variant=minbase --include="$(IFS=,; echo "${packages[*]}")" bookworm "$root"

cd "$root"
rm -rf var/cache/* var/lib/{apt,dpkg} var/log/* etc/apt usr/share/{doc,man,locale,info} \
    usr/lib/apt usr/lib/udev/hwdb.{bin,d} usr/lib/x86_64-linux-gnu/{gconv,perl*,libapt*} \
    usr/bin/{perl*,apt*,dpkg*,qemu-storage-daemon,qemu-nbd,qemu-io}
# Only stress-ng's GPU stressor loads these, and they are larger than all the rest.
rm -rf usr/lib/x86_64-linux-gnu/{dri,libLLVM*,libz3*,libicu*}
