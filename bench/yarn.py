"""Times mapmill beside stock MapReduce on the cluster of `scripts/cluster`, and checks that their outputs agree."""

import argparse
import json
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from typing import Any

from commands import MB, MRJOB, SHIM, SPLIT_WORDS, SUM_COUNTS, TWO_REDUCERS
from measure import Outcome, Timing, environment_for, make_input, repeat, shell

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


def mrjob() -> Race:
    job = f'{MRJOB} -r hadoop {TWO_REDUCERS} "hdfs://$IN" -o "hdfs://$OUT"'
    stock = f'{job} {TUNED} --hadoop-streaming-jar "$JARS"/hadoop-streaming-*.jar'
    return Race("yarn-mrjob", "gcide", 10 * MB, f"{SHIM} {job}", stock)


RACES = [
    # First, because its runs warm the daemons for the others.
    streamed("yarn-two-lines", "sort", 200, "-Dmapreduce.job.ubertask.enable=true -Dmapreduce.task.io.sort.mb=10"),
    streamed("yarn-streaming-sort", "sort", 1000 * MB, TWO_REDUCERS),
    streamed("yarn-streaming-wordcount", "gcide", 200 * MB, TWO_REDUCERS, SPLIT_WORDS, SUM_COUNTS),
    # To TeraSort, a line of 100 bytes is a record. By default it would keep fewer replicas than other jobs do.
    Race(
        "yarn-terasort",
        "sort",
        1000 * MB,
        '"$MAPMILL" example terasort "$IN" "$OUT" --reducers 2',
        f'hadoop jar "$HADOOP_EXAMPLES_JAR" terasort {TUNED} {TWO_REDUCERS}'
        ' -Dmapreduce.terasort.output.replication=2 "$IN" "$OUT"',
    ),
    mrjob(),
]


def rest(path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(APPLICATIONS + path, data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.loads(response.read() or "null")


def last_mb_seconds() -> int:
    """What the ResourceManager charged the latest application, once all of its containers have ended."""
    while True:
        latest = max(rest("")["apps"]["app"], key=lambda app: app["startedTime"])
        if latest["finishedTime"] and latest["runningContainers"] <= 0:
            time.sleep(2)
            return int(rest(f"/{latest['id']}")["app"]["memorySeconds"])
        time.sleep(0.5)


def time_empty_application() -> float:
    """From submission until the ResourceManager knows that a master which only runs `true` has exited."""
    start = time.perf_counter()
    name = rest("/new-application", {})["application-id"]
    master = {"am-container-spec": {"commands": {"command": "true"}}, "resource": {"memory": 1024, "vCores": 1}}
    rest("", {"application-id": name, "max-app-attempts": 1} | master)
    while rest(f"/{name}/state")["state"] not in ("FINISHED", "FAILED"):
        time.sleep(0.02)
    return time.perf_counter() - start


def run(race: Race, options: argparse.Namespace) -> Outcome:
    source, outcome, digests = make_input(race.source, race.size, options), Outcome(race.name), set()
    # The ResourceManager hands out containers once a second, so small jobs need more runs.
    is_small = race.size < MB
    ours, stock = ((3 * options.runs, 3), (options.runs, 1)) if is_small else ((options.runs, 1), (1, 0))
    with tempfile.TemporaryDirectory(dir=options.data) as work:
        paths = {"IN": f"/bench/{source.name}", "OUT": "/bench/out", "LOCAL": str(source)}
        environment = environment_for(source, work, options) | paths | {"MAP": race.mapper, "REDUCE": race.reducer}
        shell('hadoop fs -test -e "$IN" || { hadoop fs -mkdir -p /bench; hadoop fs -put "$LOCAL" "$IN"; }', environment)
        reset = 'hadoop fs -rm -r -f -skipTrash "$OUT"; sync'
        sides = [(outcome.ours, "mapmill", race.ours, ours), (outcome.peers, "Hadoop on YARN", race.stock, stock)]
        for timings, name, command, runs in sides:
            timings[name] = Timing(repeat(command, reset, environment, *runs).seconds, mb_seconds=last_mb_seconds())
            # TeraSort samples other boundaries, so only the parts together can be compared.
            digests.add(shell('set -o pipefail; hadoop fs -cat "$OUT/part-*" | cksum', environment)[1])
        if len(digests) > 1:
            raise SystemExit(f"{race.name}: the outputs differ")
        if is_small:
            outcome.floors["an empty application"] = Timing([time_empty_application() for _ in range(options.runs)])
        else:
            outcome.floors["hadoop fs -cp"] = repeat('hadoop fs -cp "$IN" "$OUT"', reset, environment, 1, 0)
    return outcome
