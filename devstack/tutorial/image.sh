#!/bin/bash
# image.sh OUT BASE DEBS: OUT/debian-12.qcow2, which is the lab's image BASE with a DHCP client and an SSH server.
set -euo pipefail
out=$1 base=$2 debs=$3
here=$(dirname "$0")
mkdir -p "$out/work/tree"
cd "$out/work"

apt-get -o APT::Sandbox::User=root download dropbear-bin dhcpcd-base \
    libc6 libcrypt1 libgmp10 libtomcrypt1 libtommath1 zlib1g
for deb in *.deb; do
    dpkg-deb --extract "$deb" tree
done
rm -r tree/usr/share tree/usr/lib/*/gconv
install "$here/image-init" tree/init
"$here/../../ironic_lite/ramdisk/recipe/initramfs.sh" "$PWD/initrd" tree "$debs" virtio_pci virtio_blk virtio_net isofs

qemu-img convert -f qcow2 -O raw "$base" disk.raw
mcopy -o -i disk.raw@@2M initrd ::
qemu-img convert -f raw -O qcow2 disk.raw "$out/debian-12.qcow2"
cd "$out"
sha512sum debian-12.qcow2 >SHA512SUMS
rm -r work
