"""What a workload is, and the shell commands that workloads share. $IN is the input, and $OUT does not exist yet."""

from dataclasses import dataclass, field

MB = 1_000_000
BY_KEY = '-s -t "$TAB" -k1,1'
SORT = 'sort --parallel="$CORES" -S'
SPLIT_WORDS = """mawk '{ for (i = 1; i <= NF; i++) print $i "\\t1" }'"""
SUM_COUNTS = (
    """mawk 'BEGIN { FS = "\\t" } $1 != word { if (NR > 1) print word "\\t" sum; word = $1 ""; sum = 0 }"""
    """ { sum += $2 } END { if (NR) print word "\\t" sum }'"""
)
RUN = '"$MAPMILL" run -i "$IN" -o "$OUT"'
TWO_REDUCERS = "-Dmapreduce.job.reduces=2"
MRJOB = '"$PYTHON" "$BENCH/jobs/mr_count.py" --python-bin "$PYTHON" --no-bootstrap-mrjob'
# Makes mapmill the `hadoop` of the command that follows.
SHIM = '"$MAPMILL" shim "$TMPDIR/shim"; PATH="$TMPDIR/shim/bin:$PATH"'
COPY = "-mapper cat -reducer cat"
WRITE_AND_SYNC = {"copy and sync": 'dd if="$IN" of="$OUT" bs=1M conv=fsync'}
# What the disk is asked to do by any sort that spills.
THROUGH_SCRATCH = {
    "two copies": 'mkdir "$OUT"; dd if="$IN" of="$OUT/1" bs=1M; dd if="$OUT/1" of="$OUT/2" bs=1M conv=fsync'
}

# These take so long that they are timed once, with no warm-up.
SLOW_PEERS = ("Hadoop", "Spark", "mrjob's local runner")


def merged(order: str = BY_KEY) -> str:
    """Parts that are not in order give other lines than a sorted file does."""
    return f'sort --merge {order} "$@"'


# Tools differ in how they order lines with equal keys.
KEYS_THEN_LINES = f'{merged()} | cut -f1; sort "$@"'


@dataclass
class Workload:
    """Commands whose outputs must agree, and floors that only show what the machine or the user's programs need."""

    name: str
    source: str
    size: int
    ours: dict[str, str]
    peers: dict[str, str]
    floors: dict[str, str] = field(default_factory=dict)
    # Prints what is compared of the output files "$@".
    view: str = merged()
    # Makes $OUT from $IN, to be the input.
    prepare: str = ""
    # Comes before each run.
    reset: str = 'rm -rf "$OUT"'
    needs_cluster: bool = False


def hadoop(main_class: str, options: str = "", sort_mb: int = 512) -> str:
    """Hadoop's local mode at its best: a slot for each core, a sort buffer that holds a split, and quick polling."""
    settings = {
        "mapreduce.local.map.tasks.maximum": '"$CORES"',
        "mapreduce.local.reduce.tasks.maximum": '"$CORES"',
        "fs.local.block.size": '"$SPLIT_BYTES"',
        "mapreduce.task.io.sort.mb": sort_mb,
        "mapreduce.client.completion.pollinterval": 100,
        "mapreduce.client.progressmonitor.pollinterval": 100,
        "hadoop.tmp.dir": '"$TMPDIR"',
        "mapreduce.jobtracker.staging.root.dir": '"$TMPDIR"',
    }
    java = 'java -Xmx6g -XX:+UseParallelGC -Djava.library.path="$JARS/native" -cp "$JARS/*"'
    tuning = " ".join(f"-D{name}={value}" for name, value in settings.items())
    return f"{java} org.apache.hadoop.{main_class} {tuning} {options}"


def streaming_options(job: str, properties: str = "", reducers: int = 2) -> str:
    return f'{properties} -input "$IN" -output "$OUT" -numReduceTasks {reducers} {job}'


def streaming(job: str, properties: str = "", reducers: int = 2) -> dict[str, str]:
    return {"streaming": f'"$MAPMILL" streaming {streaming_options(job, properties, reducers)}'}


def hadoop_streaming(job: str, properties: str = "", reducers: int = 2, sort_mb: int = 512) -> dict[str, str]:
    return {"Hadoop": hadoop("streaming.HadoopStreaming", streaming_options(job, properties, reducers), sort_mb)}


def example(name: str, options: str = "") -> dict[str, str]:
    return {f"example {name}": f'"$MAPMILL" example {name} "$IN" "$OUT" {options}'}


def gnu_sort(memory: str = "4G", order: str = BY_KEY) -> dict[str, str]:
    return {"GNU sort": f'{SORT} {memory} {order} -o "$OUT" "$IN"'}


def pipeline(mapper: str, reducer: str) -> dict[str, str]:
    return {"shell pipeline": f'{mapper} <"$IN" | {SORT} 4G {BY_KEY} | {reducer} >"$OUT"'}


def engines(workload: str, names: tuple[str, ...] = ("DuckDB", "Polars")) -> dict[str, str]:
    return {name: f'"$PYTHON" "$BENCH/peers.py" {name.lower()} {workload} "$IN" "$OUT"' for name in names}
