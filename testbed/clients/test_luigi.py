"""luigi's Hadoop jobs, run from its command line, and its `hadoopcli` file system client."""

import os
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
from luigi.contrib.hdfs import HdfsClient, HdfsTarget
from luigi.contrib.hdfs.error import HDFSCliError
from luigi.contrib.hdfs.format import PlainDir
from luigi.target import FileAlreadyExists

CONFIGURATION = """
[hadoop]
streaming-jar = {shims}/share/hadoop/tools/lib/hadoop-streaming.jar
python-executable = {python}

[retcode]
task_failed = 1
"""

client = HdfsClient()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "luigi.log"


@pytest.fixture
def start(shims, root, texts, log, tmp_path):
    """Starts luigi on a task whose input is the texts."""
    (tmp_path / "luigi.cfg").write_text(CONFIGURATION.format(shims=shims, python=sys.executable))
    client.mkdir(f"{root}/in")
    for path in texts:
        client.put(str(path), f"{root}/in")
    started = []

    def start(task, *options):
        command = [sys.executable, "-m", "luigi", "--local-scheduler", "--module", "luigi_tasks", task, "--root", root]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent / "jobs")}
        with log.open("w") as stderr:
            started.append(subprocess.Popen([*command, *options], env=environment, stderr=stderr))
        return started[-1]

    yield start
    for luigi in started:
        luigi.terminate()
        luigi.wait(30)
        print(log.read_text())


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return bool(Path("/proc", pid, "cmdline").read_bytes())
    except OSError:
        return False


def files_beside_input(tmp_path):
    paths = (path for path in (tmp_path / "root").rglob("*") if path.is_file())
    return [path for path in paths if path.parent != tmp_path / "root/in"]


@pytest.mark.cluster
def test_word_count(start, root, words, log, check_jobs):
    assert start("WordCount").wait(180) == 0
    with HdfsTarget(f"{root}/out", format=PlainDir).open() as output:
        rows = [line.split("\t") for line in output.read().decode().splitlines()]
    assert sorted((word, int(count)) for word, count, _ in rows) == sorted(Counter(words).items())
    assert sum(int(records) for *_, records in rows) < len(words), "nothing was combined"
    assert [Path(path).name for path in client.listdir(root)] == ["in", "out"]
    parts = [Path(path).name for path in client.listdir(f"{root}/out")]
    assert parts == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    check_jobs(log.read_text(), 1)


def test_failing_task(start, root, log, tmp_path):
    assert start("Broken").wait(60) == 1
    _, _, explanation = log.read_text().partition("Hadoop job failed with message: ")
    assert explanation.startswith("Streaming job failed with exit code 1")
    assert "ValueError: cannot map a str" in explanation
    assert not client.exists(f"{root}/out")
    assert files_beside_input(tmp_path) == []


def test_sigterm_ends_the_job(start, root, log, tmp_path):
    pids = tmp_path / "pids"
    pids.mkdir()
    luigi = start("Stuck", "--pids", pids)
    wait_until(lambda: any(pids.iterdir()) and "Running job" in log.read_text())
    [job] = Path(f"/proc/{luigi.pid}/task/{luigi.pid}/children").read_text().split()
    luigi.terminate()
    assert luigi.wait(30) == 1
    assert "Job interrupted, killing" in log.read_text()
    wait_until(lambda: not any(map(is_running, [job, *os.listdir(pids)])))
    assert not client.exists(f"{root}/out")
    assert files_beside_input(tmp_path) == []


def test_mkdir_and_exists(root, tmp_path):
    assert not client.exists(f"{root}/a/b")
    with pytest.raises(HDFSCliError):
        client.mkdir(f"{root}/a/b", parents=False)
    client.mkdir(f"{root}/a/b")
    assert (tmp_path / "root/a/b").is_dir()
    assert client.exists(f"{root}/a/b")
    with pytest.raises(FileAlreadyExists):
        client.mkdir(f"{root}/a/b", parents=False, raise_if_exists=True)


def test_put_move_and_get(root, texts, tmp_path):
    client.put(str(texts[0]), f"{root}/first")
    with pytest.raises(HDFSCliError):
        client.put(str(texts[1]), f"{root}/first")
    client.move(f"{root}/first", f"{root}/new/second")
    client.get(f"{root}/new/second", "copy")
    assert not (tmp_path / "root/first").exists()
    assert (tmp_path / "root/new/second").read_bytes() == (tmp_path / "copy").read_bytes() == texts[0].read_bytes()


@pytest.fixture
def tree(root, tmp_path):
    directory = tmp_path / "root"
    (directory / "a/b").mkdir(parents=True)
    (directory / "a/b/deep").write_text("12345")
    (directory / "top").write_text("123")
    return directory


def test_listdir(root, tree):
    assert list(client.listdir(root, include_type=True)) == [(f"{root}/a", "d"), (f"{root}/top", "-")]
    files = client.listdir(root, recursive=True, ignore_directories=True, include_size=True)
    assert list(files) == [(f"{root}/a/b/deep", 5), (f"{root}/top", 3)]
    modified = datetime(2020, 2, 3, 4, 5)
    os.utime(tree / "top", (0, modified.timestamp()))
    assert list(client.listdir(f"{root}/top", include_time=True)) == [(f"{root}/top", modified)]


def test_count(root, tree):
    assert client.count(root) == {"dir_count": "3", "file_count": "2", "content_size": "8"}


def test_remove(root, tree):
    with pytest.raises(HDFSCliError):
        client.remove(f"{root}/a", recursive=False)
    assert (tree / "a/b/deep").exists()
    client.remove(f"{root}/a")
    client.remove(f"{root}/top", recursive=False, skip_trash=True)
    assert list(tree.iterdir()) == []
