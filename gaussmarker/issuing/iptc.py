"""IPTC's older records (IIM), and the Photoshop resources in which files hold them."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping

# A record's number and a dataset's, and the value.
Dataset = tuple[tuple[int, int], bytes]

PHOTOSHOP = b"Photoshop 3.0\0"
IPTC_RESOURCE = 0x0404
_RESOURCE = re.compile(rb"8BIM(..)(.)", re.DOTALL)


def resources_in(block: bytes) -> dict[int, tuple[bytes, bytes]]:
    """Each resource's name and content, by its number. Bare records count as their resource."""
    if block.startswith(b"\x1c"):
        return {IPTC_RESOURCE: (b"", block)}
    block, found, start = block.removeprefix(PHOTOSHOP), {}, 0
    while header := _RESOURCE.match(block, start):
        length = ord(header[2])
        name, start = block[header.end() :][:length], header.end() + (length | 1)
        size = int.from_bytes(block[start : start + 4])
        found[int.from_bytes(header[1])] = name, block[start + 4 : start + 4 + size]
        start += 4 + size + size % 2
    return found


def resource_block(resources: Mapping[int, tuple[bytes, bytes]]) -> bytes:
    return b"".join(
        struct.pack(f">4sHB{len(name) | 1}sI", b"8BIM", number, len(name), name, len(content))
        + content
        + bytes(len(content) % 2)
        for number, (name, content) in sorted(resources.items())
    )


def datasets_in(records: bytes) -> Iterator[Dataset]:
    """It stops at one of 32 kB or more, which can only be a preview."""
    start = 0
    while start + 5 <= len(records):
        marker, record, number, size = struct.unpack_from(">BBBH", records, start)
        if marker != 0x1C or size >= 2**15:
            return
        yield (record, number), records[start + 5 : start + 5 + size]
        start += 5 + size


def records_of(datasets: Iterable[Dataset]) -> bytes:
    return b"".join(struct.pack(">BBBH", 0x1C, *tag, len(value)) + value for tag, value in datasets)
