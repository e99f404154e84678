"""Times mapmill beside its peers, checks that their outputs agree, and prints the ratios as a Markdown table."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import data
import hdfs
import history
import measure
import report
import targets
import wide
import yarn
from commands import Workload
from measure import HERE, Outcome

CLUSTER = HERE.parent / "scripts/cluster"
Entries = dict[str, Callable[[argparse.Namespace], Outcome]]


def entries(workloads: Sequence[Workload]) -> Entries:
    return {workload.name: partial(measure.run, workload) for workload in workloads}


GROUPS: dict[str, Entries] = {
    "targets": entries(targets.TARGETS),
    "bounded": entries(targets.BOUNDED),
    "cores": entries(targets.SCALING),
    "wide": entries(wide.WIDE),
    "history": {"history-pages": history.run},
    # Last, because the daemons would disturb the others.
    "cluster": {race.name: partial(yarn.run, race) for race in yarn.RACES} | entries(hdfs.WORKLOADS),
}
LONG_GROUPS = ("bounded", "wide", "cluster")


def start_cluster() -> None:
    subprocess.run([CLUSTER, "start"], check=True)
    variables = subprocess.check_output(["sh", "-c", 'eval "$("$0" env)"; env -0', CLUSTER], text=True)
    os.environ.update(variable.partition("=")[::2] for variable in variables.split("\0") if variable)


def parse_options() -> argparse.Namespace:
    names = ["all", *GROUPS, *(name for group in GROUPS.values() for name in group)]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", default=["targets"], metavar="NAME", help=f"any of: {', '.join(names)}")
    parser.add_argument("--runs", type=int, help="timed runs of each command, for a median: 3, or 1 in long groups")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of each input")
    parser.add_argument("--without", action="append", default=[], metavar="PEER", help="such as Hadoop or Spark")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups in this SVG file")
    parser.add_argument("--mapmill", type=Path, required=True, help="the binary to time")
    parser.add_argument("--data", type=Path, required=True, help="where inputs are kept and outputs written")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no such workload: {', '.join(unknown)}")
    return options


def main() -> None:
    options = parse_options()
    if not shutil.which("mawk") or not data.GCIDE.exists():
        sys.exit("the benchmark needs Debian's mawk and dict-gcide")
    options.data = options.data.absolute()
    options.data.mkdir(parents=True, exist_ok=True)
    if "Hadoop" not in options.without:
        os.environ["JARS"] = subprocess.check_output([CLUSTER, "jars"], text=True).strip()
    if "Spark" not in options.without:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--requirement", str(HERE / "requirements-spark.txt")], check=True)

    outcomes, owns_cluster = [], False
    print(report.HEADER)
    try:
        for group, members in GROUPS.items():
            runs = options.runs or (1 if group in LONG_GROUPS else 3)
            for name, run in members.items():
                if not {"all", group, name} & set(options.names):
                    continue
                if group == "cluster" and "HADOOP_EXAMPLES_JAR" not in os.environ:
                    owns_cluster = True
                    start_cluster()
                outcomes.append(run(argparse.Namespace(**vars(options) | {"runs": runs})))
                print(report.rows(outcomes[-1]), flush=True)
    finally:
        if owns_cluster:
            subprocess.run([CLUSTER, "stop"], check=True)
    if options.chart:
        report.draw(outcomes, options.chart)


if __name__ == "__main__":
    main()
