"""Reads socket addresses, and knows which are this machine's own."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

Host = ipaddress.IPv4Address | ipaddress.IPv6Address

LOCALHOST = ipaddress.IPv4Address("127.0.0.1")
LONGEST_ADDRESS = 110
_LIST_ADDRESSES = struct.pack("IHHII8x", 24, 22, 0x301, 0, 0)
_NEW_ADDRESS, _ADDRESS, _LOCAL = 20, 1, 2
_MESSAGE, _ATTRIBUTE, _BEFORE_ATTRIBUTES = struct.Struct("IH"), struct.Struct("HH"), 24


class Endpoint(NamedTuple):
    host: Host
    port: int

    @property
    def is_loopback(self) -> bool:
        return self.host.is_loopback or self.host.is_unspecified

    @property
    def is_on_this_machine(self) -> bool:
        return self.is_loopback or self.host in machine_addresses()


def endpoint(address: bytes) -> Endpoint | None:
    """Reads an internet address. Returns None for other families."""
    address = address.ljust(24, b"\0")
    (family,), (port,) = struct.unpack_from("H", address), struct.unpack_from("!H", address, 2)
    if family == socket.AF_INET:
        return Endpoint(ipaddress.IPv4Address(address[4:8]), port)
    if family == socket.AF_INET6:
        host = ipaddress.IPv6Address(address[8:24])
        return Endpoint(host.ipv4_mapped or host, port)
    return None


def local_path(address: bytes) -> bytes:
    """Returns a Unix socket's path, which is empty for an abstract socket and for other families."""
    return address[2:].partition(b"\0")[0] if address[:2] == struct.pack("H", socket.AF_UNIX) else b""


def machine_addresses() -> list[Host]:
    """Lists the addresses of this machine's interfaces, besides loopback's."""
    hosts: list[Host] = []
    with suppress(PermissionError), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(_LIST_ADDRESSES)
        while True:
            for kind, message in _parts(kernel.recv(1 << 16), _MESSAGE):
                if kind != _NEW_ADDRESS:
                    return [host for host in dict.fromkeys(hosts) if not host.is_loopback]
                attributes = dict(_parts(message[_BEFORE_ATTRIBUTES:], _ATTRIBUTE))
                packed = (attributes.get(_LOCAL) or attributes.get(_ADDRESS, b""))[_ATTRIBUTE.size :]
                if len(packed) in (4, 16):
                    hosts.append(ipaddress.ip_address(packed))
    return []


def _parts(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Splits netlink messages or attributes, each of which starts with its length and its kind."""
    while data:
        length, kind = header.unpack_from(data)
        yield kind, data[:length]
        data = data[(length + 3) & ~3 :]
