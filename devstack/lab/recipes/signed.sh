#!/bin/bash
# signed.sh OUT: Debian's signed shim and GRUB, as OUT/shim.efi and OUT/grub.efi. Its kernel is signed as it is.
set -euo pipefail
mkdir "$1/work"
cd "$1/work"
# A fresh machine may have no package lists. One broken source is no reason to stop.
apt-get update -qq || true
apt-get -o APT::Sandbox::User=root download shim-signed grub-efi-amd64-signed
for deb in *.deb; do
    dpkg-deb --extract "$deb" .
done
cp usr/lib/shim/shimx64.efi.signed ../shim.efi
cp usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed ../grub.efi
cd ..
rm -r work
