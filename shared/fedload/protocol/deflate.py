"""zlib compression, with a limit on a body's decompressed size."""

import zlib

from fedload.errors import FedloadError


def deflate(content: bytes) -> bytes:
    return zlib.compress(content, 9)


def inflate(body: bytes, most: int) -> bytes:
    decompressor = zlib.decompressobj()
    try:
        content = decompressor.decompress(body, most + 1)
    except zlib.error:
        raise FedloadError("The body is not in zlib's format.") from None
    if len(content) > most or not decompressor.eof or decompressor.unused_data:
        raise FedloadError(f"The compressed body is damaged, or holds more than {most:,} bytes.")
    return content
