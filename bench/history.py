"""How soon the history server shows a list of 10,000 jobs, and a job of 100,000 tasks."""

import argparse
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from measure import Outcome, environment_for, repeat, shell

GET = 'curl --silent --fail --noproxy "*" --output /dev/null'


def run(options: argparse.Namespace) -> Outcome:
    jobs, tasks = int(10_000 * options.scale), int(100_000 * options.scale)
    with tempfile.TemporaryDirectory(dir=options.data) as work, socket.socket() as probe:
        environment = environment_for(Path(__file__), work, options) | {"HADOOP_CONF_DIR": ""}
        shelf = Path(environment["MAPMILL_HOME"], "history")
        shell('"$MAPMILL" run -i "$IN" --map cat', environment)
        (small,) = shelf.glob("job_*")
        shell(f'"$MAPMILL" example pi {tasks} 1', environment)
        (large,) = (path.name.split(",")[0] for path in shelf.glob("job_*") if path != small)
        (first, summary), record = small.name.split(",", 1), small.read_text()
        for number in range(2, jobs):
            copy = f"{first.rsplit('_', 1)[0]}_{number:04}"
            (shelf / f"{copy},{summary}").write_text(record.replace(first, copy))

        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
        probe.close()
        outcome = Outcome("history-pages")
        for name, page in {f"list of {jobs:,} jobs": "", f"job of {tasks:,} tasks": f"jobs/{large}"}.items():
            # A new server for each, so that nothing is remembered.
            with subprocess.Popen(
                [options.mapmill, "history", "serve", "--listen", address], env=environment
            ) as server:
                time.sleep(0.5)
                try:
                    outcome.ours[name] = repeat(f"{GET} http://{address}/{page}", "", environment, 1, 0)
                    outcome.ours[name].peak_bytes = 0
                finally:
                    server.terminate()
        return outcome
