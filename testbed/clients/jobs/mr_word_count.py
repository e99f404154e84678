"""Counts words, and reports in counters what each phase saw."""

from collections.abc import Iterator

from mrjob.job import MRJob


class WordCount(MRJob):
    def mapper(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        self.increment_counter("Word count", "lines read")
        for word in line.split():
            yield word, 1

    def combiner(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        values = list(counts)
        self.increment_counter("Word count", "records saved", len(values) - 1)
        yield word, sum(values)

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        values = list(counts)
        self.increment_counter("Word count", "records reduced", len(values))
        yield word, sum(values)


if __name__ == "__main__":
    WordCount.run()
