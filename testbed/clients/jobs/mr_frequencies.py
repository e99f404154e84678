"""Counts words, groups them by their count, and lists the groups from the commonest down."""

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep

Group = tuple[int, list[str]]


class Frequencies(MRJob):
    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.total, jobconf={"mapreduce.job.reduces": 3}),
            MRStep(reducer=self.group, jobconf={"mapreduce.job.reduces": 2}),
            MRStep(reducer=self.rank, jobconf={"mapreduce.job.reduces": 1}),
        ]

    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def add(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def total(self, word: str, counts: Iterator[int]) -> Iterator[tuple[int, str]]:
        yield sum(counts), word

    def group(self, count: int, words: Iterator[str]) -> Iterator[tuple[None, Group]]:
        yield None, (count, sorted(words))

    def rank(self, _: None, groups: Iterator[Group]) -> Iterator[Group]:
        yield from sorted(groups, reverse=True)


if __name__ == "__main__":
    Frequencies.run()
