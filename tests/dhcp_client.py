"""A server's firmware, as far as DHCP goes. It is run inside a network namespace, and prints the answers as JSON.

Arguments: the IP version, the MAC, the vendor class, and "iPXE" to ask as iPXE does.
"""

import json
import os
import socket
import struct
import sys

INTERFACE = "eth0"
SECONDS = float(os.environ["DHCP_SECONDS"])
ANSWERS = int(os.environ["DHCP_ANSWERS"])
TRANSACTION = os.urandom(3)


def client_socket(family, port):
    udp = socket.socket(family, socket.SOCK_DGRAM)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, INTERFACE.encode())
    udp.bind(("", port))
    udp.settimeout(SECONDS)
    return udp


def receive(udp):
    """A late answer to an earlier client is passed over."""
    while TRANSACTION not in (reply := udp.recv(4096))[:8]:
        pass
    return reply


def replies(udp):
    try:
        for _ in range(ANSWERS):
            yield receive(udp)
    except TimeoutError:
        return


def ask_ipv4(mac, vendor, user_class):
    def request(message_type, own_address, more):
        options = {53: bytes([message_type]), 60: vendor, 93: int(vendor.split(b":")[2]).to_bytes(2)} | more
        options |= {77: user_class} if user_class else {}
        header = bytes([1, 1, 6, 0, *TRANSACTION, 0, 0, 0, 128, 0]) + own_address + bytes(12) + mac.ljust(208, b"\0")
        body = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
        return header + bytes([99, 130, 83, 99]) + body + b"\xff"

    def read(reply):
        options, at = {}, 240
        while reply[at] != 255:
            options[reply[at]] = reply[at + 2 : at + 2 + reply[at + 1]]
            at += 2 + reply[at + 1]
        return {
            "server": socket.inet_ntoa(options[54]),
            "address": socket.inet_ntoa(reply[16:20]) if any(reply[16:20]) else None,
            "file": reply[108:236].rstrip(b"\0").decode(),
            "vendor": options.get(60, b"").decode(),
        }

    with client_socket(socket.AF_INET, 68) as udp:
        udp.sendto(request(1, bytes(4), {}), ("255.255.255.255", 67))
        answers = [read(reply) for reply in replies(udp)]
        udp.settimeout(60)
        for answer in answers:
            if not answer["address"] and not answer["file"]:
                # A proxy names the file on its second port. A BIOS says there which item of the menu it wants.
                item = {43: bytes([71, 4, 128, 0, 0, 0, 255])} if b":00000" in vendor else {}
                udp.sendto(request(3, socket.inet_aton("192.0.2.200"), item), (answer["server"], 4011))
                answer["file"] = next(filter(None, (read(receive(udp))["file"] for _ in range(ANSWERS + 1))))
    return answers


def ask_ipv6(mac, vendor, user_class):
    def read(data):
        options = {}
        while data:
            code, length = struct.unpack_from("!2H", data)
            options[code], data = data[4 : 4 + length], data[4 + length :]
        return options

    # The identifier holds no MAC, as that of real firmware holds none.
    options = {1: b"\0\4" + os.urandom(16), 3: bytes(12), 6: struct.pack("!2H", 23, 59), 8: bytes(2)}
    options[16] = struct.pack("!IH", 343, len(vendor)) + vendor
    options |= {15: len(user_class).to_bytes(2) + user_class} if user_class else {}
    body = b"".join(struct.pack("!2H", code, len(value)) + value for code, value in options.items())
    with client_socket(socket.AF_INET6, 546) as udp:
        udp.sendto(b"\1" + TRANSACTION + body, ("ff02::1:2", 547))
        answers = [read(reply[4:]) for reply in replies(udp)]
    return [
        {
            "address": socket.inet_ntop(socket.AF_INET6, read(answer[3][12:])[5][:16]),
            "file": answer.get(59, b"").decode(),
            "dns": socket.inet_ntop(socket.AF_INET6, answer[23]) if answer.get(23) else None,
        }
        for answer in answers
    ]


if __name__ == "__main__":
    version, mac, vendor, user_class = sys.argv[1:]
    ask = ask_ipv4 if version == "4" else ask_ipv6
    print(json.dumps(ask(bytes.fromhex(mac.replace(":", "")), vendor.encode(), user_class.encode())))
