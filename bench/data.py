"""Makes the benchmark's input files. Each is seeded, and made once."""

import gzip
import random
import string
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, count
from pathlib import Path

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
KEY_BYTES = 10
PRINTABLE = ((string.ascii_letters + string.digits + "+/") * 4).encode()


def dictionary() -> Iterator[bytes]:
    """GCIDE, over and over, as UTF-8 with spaces as its only blanks: the simplest case for the peers."""
    text = gzip.decompress(GCIDE.read_bytes()).decode("latin-1").encode()
    text = text.translate(bytes.maketrans(b"\t\r\f\v", b"    "))
    while True:
        yield text + b"\n"


def random_lines(line_bytes: int, key_bytes: int = KEY_BYTES) -> Iterator[bytes]:
    """Lines of one length: a random key, a tab and a random value."""
    rng, lines = random.Random(2), 10_000_000 // line_bytes
    while True:
        text = bytearray(rng.randbytes(lines * line_bytes).translate(PRINTABLE))
        text[key_bytes::line_bytes] = b"\t" * lines
        text[line_bytes - 1 :: line_bytes] = b"\n" * lines
        yield bytes(text)


def keyed(make_key: Callable[[random.Random, int], str]) -> Iterator[bytes]:
    """Lines with the given keys and a random value of 60 bytes."""
    rng = random.Random(3)
    for start in count(0, 10_000):
        keys = (make_key(rng, number).encode() for number in range(start, start + 10_000))
        yield b"".join(b"%s\t%s\n" % (key, rng.randbytes(60).translate(PRINTABLE)) for key in keys)


def url(rng: random.Random, _: int) -> str:
    shelf = rng.choice(["books/fiction", "books/history", "garden/tools", "garden/plants"])
    return f"https://www.example.org/catalogue/departments/{shelf}/{rng.randrange(300)}/item?id={rng.getrandbits(48)}"


def zipf_keys() -> Iterator[bytes]:
    weights = list(accumulate(1 / rank for rank in range(1, 1_000_001)))
    return keyed(lambda rng, _: f"user{rng.choices(range(len(weights)), cum_weights=weights)[0] * 7919}")


SOURCES: dict[str, Callable[[], Iterator[bytes]]] = {
    "gcide": dictionary,
    "sort": partial(random_lines, 100),
    "short": partial(random_lines, 10, 7),
    "long": partial(random_lines, 10_000),
    "huge": partial(random_lines, 10_000_000),
    "urls": partial(keyed, url),
    "zipf": zipf_keys,
    "equal": partial(keyed, lambda rng, number: "the-same-key"),
    "sorted": partial(keyed, lambda rng, number: f"{number:012}"),
    "reversed": partial(keyed, lambda rng, number: f"{10**12 - 1 - number}"),
    "numbers": partial(keyed, lambda rng, number: f"{rng.randrange(-(10**14), 10**14)}"),
    # The times are distinct, so the order is fully given.
    "visits": partial(keyed, lambda rng, number: f"user{rng.randrange(100_000)}\t{number * 48_271 % (2**31 - 1)}"),
}


def write(source: str, size: int, path: Path) -> None:
    """Writes as many whole lines as fit in `size` bytes, and at least one."""
    partial_path = path.with_suffix(".partial")
    with partial_path.open("wb") as out:
        for lines in SOURCES[source]():
            room = size - out.tell() if out.tell() else max(size, lines.index(b"\n") + 1)
            out.write(lines[: lines.rfind(b"\n", 0, room) + 1])
            if len(lines) >= room:
                break
    partial_path.rename(path)


def make(source: str, size: int, folder: Path) -> Path:
    path = folder / f"{source}-{size}.txt"
    if not path.exists():
        # In another process: a child's peak memory starts from that of its parent.
        subprocess.run([sys.executable, __file__, source, str(size), path], check=True)
    return path


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
