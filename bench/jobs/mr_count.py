"""The word count of mrjob's own introduction."""

from collections.abc import Iterator

from mrjob.job import MRJob


class Count(MRJob):  # type: ignore[misc]  # mrjob declares no types
    def mapper(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        return ((word, 1) for word in line.split())

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)


if __name__ == "__main__":
    Count.run()
