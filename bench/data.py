"""Makes the benchmark's input files. Each is seeded, and made once."""

import gzip
import random
import string
import sys
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
LINE_BYTES = 100
KEY_BYTES = 10


def dictionary() -> Iterator[bytes]:
    """GCIDE, over and over, as UTF-8 with spaces as its only blanks: the simplest case for the peers."""
    text = gzip.decompress(GCIDE.read_bytes()).decode("latin-1").encode()
    text = text.translate(bytes.maketrans(b"\t\r\f\v", b"    "))
    while True:
        yield text + b"\n"


def zipf_words() -> Iterator[bytes]:
    """Stands in for GCIDE: as many distinct words, with frequencies that follow Zipf's law."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 11))) for _ in range(668_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    chosen = rng.choices(words, cum_weights=weights, k=5_000_000)
    text = "".join(" ".join(chosen[start : start + 5]) + "\n" for start in range(0, len(chosen), 5)).encode()
    while True:
        yield text


def sort_lines() -> Iterator[bytes]:
    """Lines of 100 bytes: a random key of 10, a tab and a random value."""
    rng, count = random.Random(2), 100_000
    printable = ((string.ascii_letters + string.digits + "+/") * 4).encode()
    while True:
        lines = bytearray(rng.randbytes(count * LINE_BYTES).translate(printable))
        lines[KEY_BYTES::LINE_BYTES] = b"\t" * count
        lines[LINE_BYTES - 1 :: LINE_BYTES] = b"\n" * count
        yield bytes(lines)


SOURCES: dict[str, Callable[[], Iterator[bytes]]] = {"gcide": dictionary, "zipf": zipf_words, "sort": sort_lines}


def write(source: str, size: int, path: Path) -> None:
    """Writes as many whole lines as fit in `size` bytes."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as out:
        for lines in SOURCES[source]():
            room = size - out.tell()
            out.write(lines[: lines.rfind(b"\n", 0, room) + 1])
            if len(lines) >= room:
                break
    partial.rename(path)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
