"""Hashes each input file whole."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from mrjob.job import MRJob


class Digests(MRJob):
    def mapper_raw(self, path: str, uri: str) -> Iterator[tuple[str, str]]:
        yield uri, hashlib.sha256(Path(path).read_bytes()).hexdigest()


if __name__ == "__main__":
    Digests.run()
