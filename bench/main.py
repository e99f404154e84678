"""Times mapmill beside its peers, checks that their outputs agree, and prints ratios and peak memory."""

import argparse
import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import data
import yarn
from workloads import ON_REQUEST, SPLIT_WORDS, SUM_COUNTS, USUAL, Workload

HERE = Path(__file__).parent


@dataclass
class Result:
    seconds: list[float]
    peak_bytes: int
    digest: str

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def make_input(workload: Workload | yarn.Race, options: argparse.Namespace) -> Path:
    size, folder = max(200, int(workload.size * options.scale) // 100 * 100), Path(options.data)
    text = "gcide" if data.GCIDE.exists() else "zipf"
    source = {"text": text, "files": "sort"}.get(workload.source, workload.source)
    path = folder / f"{source}-{size}.txt"
    if not path.exists():
        # In another process: a child's peak memory starts from that of its parent.
        subprocess.run([sys.executable, HERE / "data.py", source, str(size), path], check=True)
    if workload.source != "files":
        return path
    files = path.with_suffix(".files")
    files.mkdir(exist_ok=True)
    for number, line in enumerate(path.read_bytes().splitlines(keepends=True)):
        (files / f"{number:06}").write_bytes(line)
    return files


def digest(output: Path, environment: dict[str, str]) -> str:
    """Hashes a file, or the merge of a directory's parts. Parts that are not in order give another hash."""
    parts = sorted(output.glob("part-*")) if output.is_dir() else [output]
    command: list[str | Path] = ["sort", "--merge", "-s", "-t", "\t", "-k1,1", *parts]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as merge:
        assert merge.stdout
        hashed = hashlib.sha256()
        while chunk := merge.stdout.read(1 << 20):
            hashed.update(chunk)
    if merge.returncode:
        sys.exit(f"cannot read {output}")
    return hashed.hexdigest()


def time_once(command: str, environment: dict[str, str]) -> tuple[float, int]:
    """Wall seconds, and the peak resident memory of the largest process."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(["sh", "-c", command], env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')}")
    return seconds, usage.ru_maxrss * 1024


def measure(command: str, environment: dict[str, str], runs: int, is_checked: bool) -> Result:
    """The first run only warms the machine. The last run's output is checked."""
    output, samples = Path(environment["OUT"]), []
    os.sync()
    for _ in range(1 + runs):
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        samples.append(time_once(command, environment))
    seconds, peaks = zip(*samples[1:], strict=True)
    return Result(list(seconds), max(peaks), digest(output, environment) if is_checked else "")


def run(workload: Workload, options: argparse.Namespace) -> None:
    source = make_input(workload, options)
    with tempfile.TemporaryDirectory(dir=options.data) as work:
        environment = os.environ | {
            "IN": str(source),
            "OUT": f"{work}/out",
            "TMPDIR": work,
            "MAPMILL": str(options.mapmill),
            "PYTHON": sys.executable,
            "PEERS": str(HERE / "peers.py"),
            "CORES": str(len(os.sched_getaffinity(0))),
            "SPLIT_WORDS": SPLIT_WORDS,
            "SUM_COUNTS": SUM_COUNTS,
            "TAB": "\t",
            "LC_ALL": "C",
            "HADOOP_CONF_DIR": "",
        }
        checked = workload.ours | workload.peers
        commands = checked | workload.floors
        results = {name: measure(line, environment, options.runs, name in checked) for name, line in commands.items()}
    digests = {name: results[name].digest[:12] for name in checked}
    if len(set(digests.values())) > 1:
        sys.exit(f"{workload.name}: the outputs differ: {digests}")

    print(f"\n{workload.name} ({source.name}), outputs agree")
    print(f"  {'':28}{'seconds':>8}{'range':>17}{'peak MB':>9}  speed-up")
    for name, result in results.items():
        label = f"mapmill {name}" if name in workload.ours else f"floor: {name}" if name in workload.floors else name
        rivals = workload.peers if name in workload.ours else {}
        ratios = ", ".join(f"{results[peer].median / result.median:.1f}x {peer}" for peer in rivals)
        spread = f"{min(result.seconds):.3f}-{max(result.seconds):.3f}"
        print(f"  {label:28}{result.median:8.3f}{spread:>17}{result.peak_bytes / 1e6:9.0f}  {ratios}", flush=True)


def main() -> None:
    everything: list[Workload | yarn.Race] = [*USUAL, *ON_REQUEST, *yarn.RACES]
    workloads = {workload.name: workload for workload in everything}
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"any of: {', '.join(workloads)}")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each command; the median counts")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of each input")
    parser.add_argument("--mapmill", type=Path, required=True, help="the binary to time")
    parser.add_argument("--data", type=Path, required=True, help="where inputs are kept and outputs written")
    options = parser.parse_args()
    if unknown := set(options.names) - set(workloads):
        parser.error(f"no such workload: {', '.join(unknown)}")
    if not shutil.which("mawk"):
        sys.exit("the streaming word count needs mawk")
    if not data.GCIDE.exists():
        print("Debian's dict-gcide is not installed, so the text is generated.")
    options.data.mkdir(parents=True, exist_ok=True)
    for workload in [workloads[name] for name in options.names] or everything[: len(USUAL)]:
        if isinstance(workload, yarn.Race):
            environment = os.environ | {"MAPMILL": str(options.mapmill), "LC_ALL": "C"}
            yarn.run(workload, make_input(workload, options), environment, options.runs)
        else:
            run(workload, options)


if __name__ == "__main__":
    main()
