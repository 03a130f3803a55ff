"""Writes TensorFlow checkpoints with the features that TensorFlow's own small ones lack."""

import struct
from pathlib import Path

DTYPES = {"float32": 1, "float64": 2, "int32": 3, "complex64": 8, "int64": 9}


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[crc & 255 ^ byte]
    return crc ^ 0xFFFFFFFF


def masked_crc(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(value)


def type_fields(dtype, shape):
    return field(1, DTYPES[dtype]) + field(2, b"".join(field(2, field(1, length)) for length in shape))


def ordered(number):
    size = next(n for n in range(1, 9) if -(2 ** (7 * n - 1)) <= number < 2 ** (7 * n - 1))
    return (number % 256**size ^ (2**size - 1) << 7 * size).to_bytes(size, "big")


def slice_key(name, extents):
    numbers = b"".join(ordered(start) + ordered(length) for start, length in extents)
    return b"\0" + name.encode() + bytes([0, 1, 1, len(extents)]) + numbers


def slice_field(extents):
    return field(
        7, b"".join(field(1, b"" if length < 0 else field(1, start) + field(2, length)) for start, length in extents)
    )


def snappy(data):
    """Literals only, which is valid if not short."""
    chunks = (data[i : i + 60] for i in range(0, len(data), 60))
    return varint(len(data)) + b"".join(bytes([len(chunk) - 1 << 2]) + chunk for chunk in chunks)


class Bundle:
    def __init__(self, big_endian=False):
        self.order = ">" if big_endian else "<"
        self.entries = {b"": field(1, 1) + field(2, int(big_endian)) + field(3, field(1, 1))}
        self.data = b"x"  # so that nothing is aligned

    def add(self, key, array):
        stored = array.astype(array.dtype.newbyteorder(self.order)).tobytes()
        place = field(4, len(self.data)) + field(5, len(stored)) + varint(6 << 3 | 5) + masked_crc(stored)
        self.entries[key] = type_fields(array.dtype.name, array.shape) + place
        self.data += stored

    def add_sliced(self, name, array, slices):
        self.entries[name.encode()] = type_fields(array.dtype.name, array.shape) + b"".join(map(slice_field, slices))
        for extents in slices:
            ranges = tuple(slice(start, None if length < 0 else start + length) for start, length in extents)
            self.add(slice_key(name, extents), array[ranges])

    def save(self, prefix, compress=False):
        table = bytearray()

        def append(entries):
            block, last = b"", b""
            for key, value in entries:
                shared = next(
                    (i for i, (a, b) in enumerate(zip(key, last, strict=False)) if a != b), min(len(key), len(last))
                )
                block += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
                last = key
            block += struct.pack("<II", 0, 1)
            stored = (snappy(block) if compress else block) + bytes([compress])
            handle = varint(len(table)) + varint(len(stored) - 1)
            table.extend(stored + masked_crc(stored))
            return handle

        entries = sorted(self.entries.items())
        blocks = [entries[i : i + 3] for i in range(0, len(entries), 3)]
        index = [(block[-1][0], append(block)) for block in blocks]
        footer = (append([]) + append(index)).ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)
        Path(f"{prefix}.index").write_bytes(table + footer)
        Path(f"{prefix}.data-00000-of-00001").write_bytes(self.data)
