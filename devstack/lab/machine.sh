#!/bin/bash
# machine.sh DIRECTORY get ITEM... | set ITEM VALUE...: the power button and boot order of one guest.
# This is ipmi_sim's chassis_control protocol; the Redfish BMC speaks it too. Power is a QEMU process.
set -euo pipefail
cd "$1"
action=$2
shift 2
read -r firmware mac console_port memory_mb tap spare_mac <settings

is_on() {
    # QEMU removes this file as it ends, so it can go at any moment.
    pid=$(cat qemu.pid 2>/dev/null) || return 1
    # A process that has ended but is not yet reaped has no command line.
    [[ -n $pid ]] && grep --quiet --no-messages --text qemu "/proc/$pid/cmdline"
}

power_off() {
    if is_on; then kill "$pid"; fi
    while is_on; do sleep 0.02; done
}

power_on() {
    if is_on; then return; fi
    local nic="" disk="" cd="" smm=off options=()
    case $(<boot) in
    pxe) nic=,bootindex=1 ;;
    cdrom) cd=,bootindex=1 ;;
    *) disk=,bootindex=1 ;;
    esac
    if [[ $firmware == uefi ]]; then
        # Fresh NVRAM, so that only the BMC decides what boots.
        local code=OVMF_CODE.fd variables=OVMF_VARS.fd
        if [[ $(<secure_boot) == 1 ]]; then
            # These variables hold Microsoft's keys, as a server's do.
            code=OVMF_CODE_4M.secboot.fd variables=OVMF_VARS_4M.ms.fd smm=on
            options+=(-global "driver=cfi.pflash01,property=secure,value=on")
        fi
        cp "/usr/share/OVMF/$variables" nvram.fd
        options+=(-drive "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/$code"
            -drive "if=pflash,format=raw,file=nvram.fd")
        # Without QEMU's iPXE ROM, the firmware has to fetch iPXE by TFTP, as a real server does.
        nic+=,romfile=
        if [[ -e http_boot ]]; then
            # Without PXE, the firmware's only way to boot from the network is HTTP.
            options+=(-fw_cfg "name=opt/org.tianocore/IPv4PXESupport,string=n"
                -fw_cfg "name=opt/org.tianocore/IPv6PXESupport,string=n")
        fi
    fi
    if [[ -n $spare_mac ]]; then
        # The firmware starts iPXE on this NIC, for which the node has no port.
        options+=(-netdev "tap,id=spare,ifname=${tap}b,script=no,downscript=no"
            -device "virtio-net-pci,netdev=spare,mac=$spare_mac$nic")
        nic=""
    fi
    if [[ -e cd.iso ]]; then
        options+=(-drive "if=none,id=cd,media=cdrom,format=raw,file=cd.iso"
            -device virtio-scsi-pci -device "scsi-cd,drive=cd$cd")
    fi
    qemu-system-x86_64 -nodefaults -display none -machine "q35,smm=$smm,sata=off" -accel tcg -cpu qemu64 \
        -smp 1 -m "$memory_mb" -boot strict=on -device virtio-rng-pci \
        -drive if=none,id=disk,format=qcow2,discard=unmap,file=disk.qcow2 \
        -device "virtio-blk-pci,drive=disk,serial=$tap$disk" \
        -netdev "tap,id=net,ifname=$tap,script=no,downscript=no" -device "virtio-net-pci,netdev=net,mac=$mac$nic" \
        -chardev "socket,id=tty,host=127.0.0.1,port=$console_port,server=on,wait=off,logfile=console.log,logappend=on" \
        -serial chardev:tty "${options[@]}" -daemonize -pidfile "$PWD/qemu.pid" </dev/null >>machine.log 2>&1
}

if [[ $action == get ]]; then
    for item; do
        case $item in
        power) if is_on; then echo power:1; else echo power:0; fi ;;
        boot | secure_boot) echo "$item:$(<"$item")" ;;
        esac
    done
elif [[ $action == set ]]; then
    while (($# >= 2)); do
        echo "$(date +%FT%T.%3N) set $1 $2" >>machine.log
        case $1:$2 in
        power:1) power_on ;;
        power:0 | shutdown:*) power_off ;;
        reset:*) power_off && power_on ;;
        boot:* | secure_boot:*) echo "$2" >"$1" ;;
        esac
        shift 2
    done
fi
