"""Fails in the second of its steps."""

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class Broken(MRJob):
    def steps(self) -> list[MRStep]:
        return [MRStep(mapper=self.measure), MRStep(reducer=self.refuse)]

    def measure(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        yield "length", len(line)

    def refuse(self, key: str, _: Iterator[int]) -> None:
        raise ValueError(f"cannot reduce {key}")


if __name__ == "__main__":
    Broken.run()
