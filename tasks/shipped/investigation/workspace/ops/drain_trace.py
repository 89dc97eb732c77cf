"""Prints the pricing trace, and empties its buffer."""

import sys
import zlib
from pathlib import Path

buffer = Path(__file__).with_name("trace.buffer")
if not buffer.exists():
    sys.exit("The trace buffer is empty: it has been drained already.")
print(zlib.decompress(buffer.read_bytes()).decode())
buffer.unlink()
