"""pinned_engine.py ENGINE ARGUMENT...: runs the engine, but names the same build on every machine."""

import os
import struct
import subprocess
import sys

FRAME = struct.Struct("<QQ")  # the message, and its length
HELLO_BYTES = 24  # the text that names the build follows them


def main() -> int:
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as engine:
        assert engine.stdout
        os.close(0)
        message, length = FRAME.unpack(engine.stdout.read(FRAME.size))
        hello = engine.stdout.read(length)[:HELLO_BYTES] + b"pinned build"
        data = FRAME.pack(message, len(hello)) + hello
        # The engine says no more until it is asked, so nothing is left in the reader's buffer.
        while data:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            data = os.read(engine.stdout.fileno(), 1 << 20)
    return engine.returncode


if __name__ == "__main__":
    sys.exit(main())
