"""A word count, and two that never finish."""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import luigi
from luigi.contrib.hadoop import JobTask
from luigi.contrib.hdfs import HdfsTarget


class Text(luigi.ExternalTask):
    path = luigi.Parameter()

    def output(self) -> HdfsTarget:
        return HdfsTarget(self.path)


class WordCount(JobTask):
    root = luigi.Parameter()
    n_reduce_tasks = 3

    def requires(self) -> Text:
        return Text(f"{self.root}/in")

    def output(self) -> HdfsTarget:
        return HdfsTarget(f"{self.root}/out")

    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def combiner(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int, int]]:
        """The last column, the number of records that arrived, shows whether the combiner ran."""
        values = list(counts)
        yield word, sum(values), len(values)


class Broken(WordCount):
    def mapper(self, line: str) -> NoReturn:
        raise ValueError(f"cannot map a {type(line).__name__}")

    def on_failure(self, exception: Exception) -> str:
        """Prints the explanation that luigi would send to its scheduler and by email."""
        explanation = super().on_failure(exception)
        print(explanation, file=sys.stderr)
        return explanation


class Stuck(WordCount):
    """Each reducer leaves a file named for its process in the directory `pids`, and sleeps."""

    pids = luigi.Parameter()

    def init_reducer(self) -> None:
        Path(self.pids, str(os.getpid())).touch()
        time.sleep(120)
