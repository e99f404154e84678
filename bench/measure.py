"""Times the commands of a workload, and checks that their outputs agree."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import data
from commands import SLOW_PEERS, SPLIT_WORDS, SUM_COUNTS, Workload

HERE = Path(__file__).parent
HADOOPS_SPLIT = 128 << 20


@dataclass
class Timing:
    seconds: list[float]
    peak_bytes: int = 0
    cores_busy: float = 0
    mb_seconds: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass
class Outcome:
    name: str
    ours: dict[str, Timing] = field(default_factory=dict)
    peers: dict[str, Timing] = field(default_factory=dict)
    floors: dict[str, Timing] = field(default_factory=dict)


def shell(command: str, environment: dict[str, str]) -> tuple[Timing, bytes]:
    """The peak is that of the largest process."""
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(["bash", "-ec", command], env=environment, stdout=printed, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-4000:]}")
        printed.seek(0)
        return Timing([seconds], usage.ru_maxrss * 1024, (usage.ru_utime + usage.ru_stime) / seconds), printed.read()


def repeat(command: str, reset: str, environment: dict[str, str], runs: int, warm_ups: int = 1) -> Timing:
    os.sync()
    samples = []
    for _ in range(warm_ups + runs):
        shell(reset, environment)
        samples.append(shell(command, environment)[0])
    timed = samples[warm_ups:]
    busy = statistics.median(it.cores_busy for it in timed)
    return Timing([it.median for it in timed], max(it.peak_bytes for it in timed), busy)


def digest(view: str, environment: dict[str, str]) -> bytes:
    files = 'if [ -d "$OUT" ]; then set -- "$OUT"/part-*; else set -- "$OUT"; fi'
    return shell(f"set -o pipefail; {files}; {{ {view}; }} | cksum", environment)[1]


def make_input(source: str, size: int, options: argparse.Namespace) -> Path:
    return data.make(source, max(200, int(size * options.scale) // 100 * 100), options.data)


def environment_for(source: Path, work: str, options: argparse.Namespace) -> dict[str, str]:
    cores = sorted(os.sched_getaffinity(0))
    return os.environ | {
        "IN": str(source),
        "OUT": f"{work}/out",
        "TMPDIR": work,
        "MAPMILL": str(options.mapmill.absolute()),
        "MAPMILL_HOME": f"{work}/home",
        "PYTHON": sys.executable,
        "PYSPARK_PYTHON": sys.executable,
        # Container images often set it, and it costs a system call for each line.
        "PYTHONUNBUFFERED": "",
        "BENCH": str(HERE),
        "CORES": str(len(cores)),
        "CORE_LIST": " ".join(map(str, cores)),
        # Each core must get a split.
        "SPLIT_BYTES": str(max(1 << 20, min(HADOOPS_SPLIT, source.stat().st_size // len(cores) + 1))),
        "SPLIT_WORDS": SPLIT_WORDS,
        "TAG_WORDS": SPLIT_WORDS.replace("print $i", 'print "LongValueSum:" $i'),
        "SUM_COUNTS": SUM_COUNTS,
        "TAB": "\t",
        "LC_ALL": "C",
    }


def run(workload: Workload, options: argparse.Namespace) -> Outcome:
    outcome, digests = Outcome(workload.name), {}
    with tempfile.TemporaryDirectory(dir=options.data) as work:
        environment = environment_for(make_input(workload.source, workload.size, options), work, options)
        if not workload.needs_cluster:
            environment["HADOOP_CONF_DIR"] = ""
        if workload.prepare:
            shell(workload.prepare, environment | {"OUT": f"{work}/in"})
            environment["IN"] = f"{work}/in"
        sides = [(workload.ours, outcome.ours), (workload.peers, outcome.peers), (workload.floors, outcome.floors)]
        for commands, timings in sides:
            for name, command in commands.items():
                if name in options.without:
                    continue
                is_slow = name in SLOW_PEERS or (commands is workload.peers and workload.size > 1000_000_000)
                timings[name] = repeat(command, workload.reset, environment, *((1, 0) if is_slow else (options.runs,)))
                if commands is not workload.floors:
                    digests[name] = digest(workload.view, environment)
    if len(set(digests.values())) > 1:
        sys.exit(f"{workload.name}: the outputs differ: {digests}")
    return outcome
