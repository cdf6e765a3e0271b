"""Builds small PyTorch and ONNX files without those libraries."""

import io
import pickle
import struct
import zipfile
from collections.abc import Mapping, Sequence

STORAGE_FLOATS = 12
View = tuple[int, Sequence[int], Sequence[int]]  # first value, shape, strides


def pickled_tensors(views: Mapping[str, View]) -> bytes:
    """A state dict whose tensors are views of one storage."""

    def text(value: str) -> bytes:
        return b"X" + struct.pack("<I", len(value)) + value.encode()

    def numbers(values: Sequence[int]) -> bytes:
        return b"(" + b"".join(b"\x8a\x08" + struct.pack("<q", value) for value in values) + b"t"

    storage = (
        b"("
        + text("storage")
        + b"ctorch\nFloatStorage\n"
        + text("0")
        + text("cpu")
        + b"K%cNtQ" % STORAGE_FLOATS
    )
    items = b"".join(
        text(name)
        + b"ctorch._utils\n_rebuild_tensor_v2\n("
        + storage
        + b"K%c" % first
        + numbers(shape)
        + numbers(strides)
        + b"tR"
        for name, (first, shape, strides) in views.items()
    )
    return b"\x80\x02ccollections\nOrderedDict\n)Rq\x00(" + items + b"u."


def legacy_pytorch(pickled: bytes) -> bytes:
    preamble = b"".join(
        pickle.dumps(value, 2) for value in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})
    )
    return (
        preamble
        + pickled
        + pickle.dumps(["0"], 2)
        + struct.pack("<Q", STORAGE_FLOATS)
        + bytes(4 * STORAGE_FLOATS)
    )


def zipped_pytorch(pickled: bytes, compression: int = zipfile.ZIP_STORED) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("m/data.pkl", pickled, compression)
        archive.writestr("m/byteorder", "little")
        archive.writestr("m/data/0", bytes(4 * STORAGE_FLOATS))
    return file.getvalue()


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | bytes) -> bytes:
    """One field of a protobuf message."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def onnx_tensor(name: str, shape: Sequence[int]) -> bytes:
    """Of floats, without its data."""
    return b"".join(field(1, size) for size in shape) + field(2, 1) + field(8, name.encode())


def onnx_model(graph: bytes) -> bytes:
    return field(1, 8) + field(2, b"test") + field(7, graph)
