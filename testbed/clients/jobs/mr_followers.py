"""Lists the words that follow each word, in the order in which the shuffle delivers them."""

from collections.abc import Iterator
from itertools import pairwise

from mrjob.job import MRJob


class Followers(MRJob):
    SORT_VALUES = True
    JOBCONF = {"mapreduce.job.reduces": 3}

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, str]]:
        yield from pairwise(line.split())

    def reducer(self, word: str, followers: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
        yield word, list(followers)


if __name__ == "__main__":
    Followers.run()
