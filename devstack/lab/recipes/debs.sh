#!/bin/bash
# debs.sh OUT: the kernel, a static busybox and GRUB, unpacked into OUT rather than installed.
set -euo pipefail
cd "$1"
# A fresh machine may have no package lists. One broken source is no reason to stop.
apt-get update -qq || true
# The cloud kernel has every driver that a QEMU guest needs, and starts sooner than the generic one.
kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2; exit}')
apt-get -o APT::Sandbox::User=root download "$kernel" busybox-static grub-common grub-efi-amd64-bin grub-pc-bin
for deb in *.deb; do
    dpkg-deb --extract "$deb" .
    rm "$deb"
done
cp boot/vmlinuz-* vmlinuz
depmod --basedir . "$(ls lib/modules)"
