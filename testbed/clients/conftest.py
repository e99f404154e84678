"""Puts mapmill's shims where the clients look for Hadoop, and gives each test a place for its files."""

import os
import random
import re
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--cluster", action="store_true", help="run the tests that can, on the cluster in HADOOP_CONF_DIR")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cluster: runs on the cluster too")
    config.addinivalue_line("filterwarnings", "ignore::DeprecationWarning")
    if config.option.cluster:
        if "HADOOP_CONF_DIR" not in os.environ:
            raise pytest.UsageError('--cluster needs eval "$(scripts/cluster env)"')
        config.option.markexpr = "cluster"


@pytest.fixture(autouse=True)
def shims(pytestconfig: pytest.Config, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    directory = tmp_path / "hadoop"
    for name in list(os.environ):
        is_wanted = name == "HADOOP_CONF_DIR" and pytestconfig.option.cluster
        if name.startswith(("HADOOP_", "YARN_")) and not is_wanted:
            monkeypatch.delenv(name)
    monkeypatch.setenv("MAPMILL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(directory / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    subprocess.run([os.environ["MAPMILL_UNDER_TEST"], "shim", directory], check=True)
    return directory


@pytest.fixture
def root(pytestconfig: pytest.Config, tmp_path: Path) -> Iterator[str]:
    """The URI of an empty directory."""
    uri = f"hdfs:///tmp/clients-{uuid.uuid4()}" if pytestconfig.option.cluster else (tmp_path / "root").as_uri()
    subprocess.run(["hadoop", "fs", "-mkdir", "-p", uri], check=True)
    yield uri
    subprocess.run(["hadoop", "fs", "-rm", "-r", "-skipTrash", uri], check=True)


@pytest.fixture
def texts(tmp_path: Path) -> list[Path]:
    """Three files of words, of which a few are common and many are rare."""
    words = ["naïve", "日本語", "it's", '"quoted"', "back\\slash", *(f"word{n}" for n in range(500))]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    chance = random.Random(1)
    paths = [tmp_path / f"text{n}.txt" for n in range(3)]
    for path in paths:
        lines = (" ".join(chance.choices(words, weights, k=chance.randint(1, 12))) + "\n" for _ in range(400))
        path.write_text("".join(lines), encoding="utf-8")
    return paths


@pytest.fixture
def words(texts: list[Path]) -> list[str]:
    return [word for path in texts for word in path.read_text(encoding="utf-8").split()]


@pytest.fixture
def check_jobs(pytestconfig: pytest.Config, shims: Path) -> Callable[[str, int], None]:
    """Checks how many jobs a log names and, on the cluster, that Hadoop's own client says that each succeeded."""

    def check(log: str, count: int) -> None:
        jobs = set(re.findall(r"Running job: job_(\d+_\d+)", log))
        assert len(jobs) == count
        if pytestconfig.option.cluster:
            yarn = shutil.which("yarn", path=os.environ["PATH"].removeprefix(f"{shims / 'bin'}{os.pathsep}"))
            assert yarn, "Hadoop's own yarn command is not on PATH"
            listing = [yarn, "application", "-list", "-appStates", "FINISHED"]
            finished = subprocess.check_output(listing, text=True)
            assert jobs <= set(re.findall(r"application_(\d+_\d+)\s.*\sSUCCEEDED\s", finished))

    return check
