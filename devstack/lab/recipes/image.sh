#!/bin/bash
# image.sh OUT DEBS SIGNED: a whole-disk image that boots by UEFI and by BIOS, and an ESP for virtual media.
# Each has a twin for secure boot. The same system is also made into a live ISO.
set -euo pipefail
out=$1 debs=$2 signed=$3
recipes=$(dirname "$0")
mkdir -p "$out/work/tree" "$out/http"
cd "$out/work"

# grub FORMAT FILE MODULE...: a GRUB that obeys /EFI/BOOT/grub.cfg on whichever device has one.
grub() {
    "$debs/usr/bin/grub-mkimage" --directory "$debs/usr/lib/grub/$1" --format "$1" --output "$2" \
        --prefix /EFI/BOOT --config early.cfg part_gpt fat search normal linux configfile echo test "${@:3}"
}
# esp FILE KIB
esp() {
    mkfs.vfat -C "$1" "$2"
    mmd -i "$1" ::EFI ::EFI/BOOT
    mcopy -i "$1" grub.efi ::EFI/BOOT/BOOTX64.EFI
}
# sign FILE: put Debian's shim and GRUB into an ESP, in place of the lab's own GRUB.
sign() {
    mcopy -o -i "$1" "$signed/shim.efi" ::EFI/BOOT/BOOTX64.EFI
    mcopy -i "$1" "$signed/grub.efi" ::EFI/BOOT/grubx64.efi
}
# put SECTOR: copy standard input into the disk.
put() {
    dd of=disk.raw bs=1M seek=$(($1 * 512)) oflag=seek_bytes conv=notrunc status=none
}
# patch FILE OFFSET BYTES
patch() {
    printf '%b' "$3" | dd of="$1" bs=1 seek=$(($2)) conv=notrunc status=none
}

cat >early.cfg <<'END'
search --no-floppy --file --set=root /EFI/BOOT/grub.cfg
set prefix=($root)/EFI/BOOT
END
grub x86_64-efi grub.efi iso9660 linuxefi all_video
grub i386-pc core.img biosdisk
esp "$out/esp.img" 3072
esp "$out/http/signed-esp.img" 8192
sign "$out/http/signed-esp.img"

install "$recipes/image-init" tree/init
"$recipes/../../../ironic_lite/ramdisk/recipe/initramfs.sh" "$PWD/initrd" tree "$debs" virtio_pci virtio_blk isofs
printf '%s\n' "linux /vmlinuz console=ttyS0,115200 quiet" "initrd /initrd" boot >grub.cfg
esp system.img $((32 * 1024))
mcopy -i system.img "$debs/vmlinuz" initrd ::
mcopy -i system.img grub.cfg ::EFI/BOOT/

mkdir -p live/EFI/BOOT
cp "$debs/vmlinuz" initrd "$out/esp.img" live/
cp grub.cfg live/EFI/BOOT/
xorriso -as mkisofs -quiet -rock -e esp.img -no-emul-boot -o "$out/http/live.iso" live

truncate --size 35M disk.raw
sfdisk --quiet disk.raw <<'END'
label: gpt
start=2048, size=1MiB, type="BIOS boot"
start=4096, size=32MiB, type="EFI System"
END
# What grub-install would do, without a loop device: tell the boot sector that GRUB's core starts
# at sector 2048, and the core's first sector that the rest follows at 2049.
head --bytes 440 "$debs/usr/lib/grub/i386-pc/boot.img" >boot.img
patch boot.img 0x5c '\x00\x08'
patch core.img 0x1f4 '\x01\x08'
put 0 <boot.img
put 2048 <core.img
put 4096 <system.img

qemu-img convert -f raw -O qcow2 disk.raw "$out/http/user.qcow2"

sign system.img
mmd -i system.img ::EFI/debian
mcopy -i system.img grub.cfg ::EFI/debian/
put 4096 <system.img
qemu-img convert -f raw -O qcow2 disk.raw "$out/http/signed.qcow2"

cd "$out/http"
sha256sum user.qcow2 signed.qcow2 >SHA256SUMS
rm -r "$out/work"
