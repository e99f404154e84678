"""Times mapmill beside stock MapReduce on the cluster of `scripts/cluster`, and checks that their outputs agree."""

import hashlib
import json
import statistics
import subprocess
import sys
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import MB, SPLIT_WORDS, SUM_COUNTS

APPLICATIONS = "http://127.0.10.1:8088/ws/v1/cluster/apps"
# Stock's best: a sort buffer that holds a split, no needless backups, and a client that notices the end at once.
TUNED = (
    "-Dmapreduce.task.io.sort.mb=256 -Dmapreduce.map.speculative=false -Dmapreduce.reduce.speculative=false"
    " -Dmapreduce.client.progressmonitor.pollinterval=100 -Dmapreduce.client.completion.pollinterval=100"
    " -Dyarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100"
)
STREAMING = '-input "$IN" -output "$OUT" -mapper "$MAP" -reducer "$REDUCE"'


@dataclass
class Race:
    """One job, as mapmill and as stock MapReduce run it."""

    name: str
    source: str
    size: int
    ours: str
    stock: str
    mapper: str = "cat"
    reducer: str = "cat"


def streamed(name: str, source: str, size: int, options: str, mapper: str = "cat", reducer: str = "cat") -> Race:
    job = f"{options} {STREAMING}"
    return Race(name, source, size, f'"$MAPMILL" streaming {job}', f"mapred streaming {TUNED} {job}", mapper, reducer)


TWO_REDUCERS = "-Dmapreduce.job.reduces=2"
RACES = [
    streamed("yarn-streaming-sort", "sort", 1000 * MB, TWO_REDUCERS),
    streamed("yarn-streaming-wordcount", "text", 200 * MB, TWO_REDUCERS, SPLIT_WORDS, SUM_COUNTS),
    # To TeraSort, a line of 100 bytes is a record. By default it would keep fewer replicas than other jobs do.
    Race(
        "yarn-terasort",
        "sort",
        1000 * MB,
        '"$MAPMILL" example sort "$IN" "$OUT" --reducers 2',
        f'hadoop jar "$HADOOP_EXAMPLES_JAR" terasort {TUNED} {TWO_REDUCERS}'
        ' -Dmapreduce.terasort.output.replication=2 "$IN" "$OUT"',
    ),
    streamed("yarn-two-lines", "sort", 200, "-Dmapreduce.job.ubertask.enable=true -Dmapreduce.task.io.sort.mb=10"),
]


def rest(path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(APPLICATIONS + path, data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.loads(response.read() or "null")


def shell(command: str, environment: dict[str, str]) -> tuple[float, bytes]:
    start = time.perf_counter()
    ended = subprocess.run(["sh", "-c", command], env=environment, capture_output=True)
    if ended.returncode:
        sys.exit(f"{command} failed:\n{ended.stderr.decode(errors='replace')}")
    return time.perf_counter() - start, ended.stdout


def last_mb_seconds() -> int:
    """What the ResourceManager charged the latest application, once all of its containers have ended."""
    while True:
        latest = max(rest("")["apps"]["app"], key=lambda app: app["startedTime"])
        if latest["finishedTime"] and latest["runningContainers"] <= 0:
            time.sleep(2)
            return int(rest(f"/{latest['id']}")["app"]["memorySeconds"])
        time.sleep(0.5)


def measure(command: str, environment: dict[str, str], runs: int) -> tuple[list[float], float, str]:
    """Seconds, MB-seconds and a hash of the output. The first run only warms the cluster."""
    seconds, charges = [], []
    for _ in range(1 + runs):
        shell('hadoop fs -rm -r -f -skipTrash "$OUT"; sync', environment)
        seconds.append(shell(command, environment)[0])
        charges.append(last_mb_seconds())
    # TeraSort samples other boundaries, so only the parts together can be compared.
    _, output = shell('hadoop fs -cat "$OUT/part-*"', environment)
    return seconds[1:], statistics.median(charges[1:]), hashlib.sha256(output).hexdigest()


def time_empty_application() -> float:
    """From submission until the ResourceManager knows that a master which only runs `true` has exited."""
    start = time.perf_counter()
    name = rest("/new-application", {})["application-id"]
    master = {"am-container-spec": {"commands": {"command": "true"}}, "resource": {"memory": 1024, "vCores": 1}}
    rest("", {"application-id": name, "max-app-attempts": 1} | master)
    while rest(f"/{name}/state")["state"] not in ("FINISHED", "FAILED"):
        time.sleep(0.02)
    return time.perf_counter() - start


def run(race: Race, source: Path, environment: dict[str, str], runs: int) -> None:
    if "HADOOP_EXAMPLES_JAR" not in environment:
        sys.exit(f'{race.name} needs the test cluster: scripts/cluster start; eval "$(scripts/cluster env)"')
    paths = {"IN": f"/bench/{source.name}", "OUT": "/bench/out", "LOCAL": str(source)}
    environment = environment | paths | {"MAP": race.mapper, "REDUCE": race.reducer}
    shell('hadoop fs -test -e "$IN" || { hadoop fs -mkdir -p /bench && hadoop fs -put "$LOCAL" "$IN"; }', environment)
    ours, stock = measure(race.ours, environment, runs), measure(race.stock, environment, runs)
    if ours[2] != stock[2]:
        sys.exit(f"{race.name}: the outputs differ")
    shell('hadoop fs -rm -r -skipTrash "$OUT"', environment)
    copy, _ = shell('hadoop fs -cp "$IN" "$OUT"', environment)

    print(f"\n{race.name} ({source.name}), outputs agree")
    print(f"  {'':28}{'seconds':>8}{'range':>17}{'MB-seconds':>12}")
    for name, (seconds, charge, _) in {"mapmill": ours, "stock MapReduce": stock}.items():
        spread = f"{min(seconds):.2f}-{max(seconds):.2f}"
        print(f"  {name:28}{statistics.median(seconds):8.2f}{spread:>17}{charge:12.0f}")
    print(f"  {'floor: hadoop fs -cp':28}{copy:8.2f}")
    print(f"  {'floor: an empty application':28}{time_empty_application():8.2f}")
    speed_up = statistics.median(stock[0]) / statistics.median(ours[0])
    print(f"  {speed_up:.1f}x as fast, with {ours[1] / stock[1]:.0%} of the MB-seconds", flush=True)
