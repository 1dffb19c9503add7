#!/bin/bash
# rootfs.sh OUT MIRROR PACKAGE...: a Debian tree in OUT/root, with the programs that the agent calls, and its kernel
# and a static busybox in OUT/kernel. MIRROR is empty for Debian's own.
set -euo pipefail
out=$1 mirror=$2
shift 2
root=$out/root
packages=(
    python3 udev kmod iproute2 busybox util-linux fdisk gdisk parted dosfstools e2fsprogs qemu-utils
    efibootmgr lshw dmidecode pciutils hdparm mdadm nvme-cli ipmitool procps psmisc ca-certificates file ethtool
    stress-ng mount passwd dhcpcd-base dropbear-bin
    # Network cards that do not start without their firmware.
    firmware-bnx2 firmware-bnx2x firmware-qlogic
    "$@"
)
# The kernel is unpacked and not installed, because its package would build an initramfs that nobody boots.
# shellcheck disable=SC2016
download='cd /opt && apt-get -o APT::Sandbox::User=root download busybox-static \
    $(apt-cache depends "linux-image-$(dpkg --print-architecture)" | grep -om1 "linux-image-[0-9].*")'
# A mount namespace of its own, so that an interrupted build leaves nothing mounted.
unshare --mount mmdebstrap --variant=apt --components=main,non-free-firmware --include="${packages[*]}" \
    --customize-hook="chroot \"\$1\" sh -c '$download'" bookworm "$root" ${mirror:+"$mirror"} </dev/null

mkdir "$out/kernel"
for deb in "$root"/opt/*.deb; do
    dpkg-deb --extract "$deb" "$out/kernel"
    rm "$deb"
done
cd "$out/kernel"
mv boot/vmlinuz-* vmlinuz
# A server that is being provisioned needs no sound, graphics, radio or unusual file system.
rm -rf lib/modules/*/kernel/{sound,net/{wireless,mac80211,bluetooth,netfilter,sunrpc,ceph}} \
    lib/modules/*/kernel/fs/{btrfs,ocfs2,nfs,nfsd,smb,ceph,gfs2,f2fs,ubifs,afs} \
    lib/modules/*/kernel/drivers/{gpu,media,staging,iio,comedi,bluetooth,net/{wireless,can,wwan}}
depmod --basedir . "$(ls lib/modules)"

cd "$root"
cp --archive --link "$out/kernel/lib/modules" usr/lib/
rm -rf var/cache/* var/lib/{apt,dpkg} var/log/* etc/apt usr/share/{doc,man,locale,info} \
    usr/lib/apt usr/lib/udev/hwdb.{bin,d} usr/lib/*-linux-gnu/{gconv,perl*,libapt*} \
    usr/bin/{perl*,apt*,dpkg*,qemu-storage-daemon,qemu-nbd,qemu-io}
# Only stress-ng's GPU stressor loads these, and they are larger than all the rest.
rm -rf usr/lib/*-linux-gnu/{dri,libLLVM*,libz3*}
# udev would rename an interface while the DHCP client is bringing it up.
rm usr/lib/udev/rules.d/80-net-setup-link.rules
# These are the build machine's.
: >etc/resolv.conf
echo agent >etc/hostname
echo "127.0.0.1 localhost agent" >etc/hosts
# The MAC address is the client's identity, as it is for the firmware, so the server keeps its address.
printf '%s\n' clientid noarp nodelay noipv4ll "slaac hwaddr" "nohook hostname" \
    "option domain_name_servers, domain_search, classless_static_routes, interface_mtu" >etc/dhcpcd.conf
ln -sf busybox usr/bin/hexdump
