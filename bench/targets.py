"""The headline workloads."""

from commands import (
    BY_KEY,
    COPY,
    MB,
    RUN,
    SORT,
    SPLIT_WORDS,
    SUM_COUNTS,
    THROUGH_SCRATCH,
    WRITE_AND_SYNC,
    Workload,
    engines,
    example,
    gnu_sort,
    hadoop,
    hadoop_streaming,
    pipeline,
    streaming,
)

COUNT = '-mapper "$SPLIT_WORDS" -reducer "$SUM_COUNTS"'
COPIES = streaming(COPY) | {"run": f"{RUN} --map cat --reduce cat --reducers 2"}
COUNTS = streaming(COUNT) | {"run": f'{RUN} --map "$SPLIT_WORDS" --reduce "$SUM_COUNTS" --reducers 2'}
ALL_ENGINES = ("DuckDB", "Polars", "Spark")


def one_line_files(name: str, count: int) -> Workload:
    cats = f'printf "%s\\0" "$IN"/* | xargs -0 -n 1 -P "$CORES" cat | {SORT} 1M {BY_KEY} >"$OUT"'
    peers = hadoop_streaming(COPY, sort_mb=10) | {"a cat for each file": cats}
    return Workload(name, "sort", 100 * count, COPIES, peers, prepare='mkdir "$OUT"; split -a 6 -l 1 "$IN" "$OUT"/')


def bounded_sort(name: str, size: int) -> Workload:
    ours = example("sort", "--memory 512M") | {"run": f"{RUN} --map cat --reduce cat --memory 512M"}
    return Workload(name, "sort", size, ours, gnu_sort("512M"), WRITE_AND_SYNC | THROUGH_SCRATCH)


def on_one_core(name: str, source: str, size: int, ours: dict[str, str]) -> Workload:
    (command,) = ours.values()
    pinned = f'taskset --cpu-list "$core" {command}'
    # If this takes longer than one such job, the machine's cores are not independent.
    each = f'mkdir "$OUT"; all=$OUT; for core in $CORE_LIST; do OUT=$all/$core; {pinned} & done; wait'
    peers = {"one core": f"core=${{CORE_LIST%% *}}; {pinned}"}
    return Workload(name, source, size, ours, peers, {"such a job on each core at once": each})


TARGETS = [
    Workload(
        "streaming-sort",
        "sort",
        1000 * MB,
        COPIES,
        hadoop_streaming(COPY) | gnu_sort(),
        {"two pipes": 'cat "$IN" | cat | cat >/dev/null'},
    ),
    Workload(
        "streaming-wordcount", "gcide", 200 * MB, COUNTS, hadoop_streaming(COUNT) | pipeline(SPLIT_WORDS, SUM_COUNTS)
    ),
    Workload(
        "rust-wordcount",
        "gcide",
        1000 * MB,
        example("wordcount"),
        {"Hadoop": hadoop("examples.WordCount", '-Dmapreduce.job.reduces=2 "$IN" "$OUT"')}
        | engines("wordcount", ALL_ENGINES),
    ),
    Workload(
        "rust-sort",
        "sort",
        1000 * MB,
        example("sort"),
        # To TeraSort, a line of 100 bytes is a record.
        {"Hadoop": hadoop("examples.terasort.TeraSort", '-Dmapreduce.job.reduces=2 "$IN" "$OUT"')}
        | engines("sort", ALL_ENGINES)
        | gnu_sort(),
        WRITE_AND_SYNC,
    ),
    Workload("small-wordcount", "gcide", 40 * MB, example("wordcount"), engines("wordcount")),
    Workload("small-sort", "sort", 40 * MB, example("sort"), engines("sort") | gnu_sort()),
    Workload("two-lines", "sort", 200, COPIES, hadoop_streaming(COPY, sort_mb=10) | gnu_sort("1M")),
    one_line_files("2000-files", 2000),
]

BOUNDED = [bounded_sort("sort-1g-in-512m", 1000 * MB), bounded_sort("sort-10g-in-512m", 10_000 * MB)]

SCALING = [
    on_one_core("cores-streaming-sort", "sort", 1000 * MB, streaming(COPY)),
    on_one_core("cores-streaming-wordcount", "gcide", 200 * MB, streaming(COUNT)),
    on_one_core("cores-rust-wordcount", "gcide", 1000 * MB, example("wordcount")),
    on_one_core("cores-rust-sort", "sort", 1000 * MB, example("sort")),
    on_one_core("cores-rust-sort-to-gzip", "sort", 200 * MB, example("sort", "--compress gz")),
    on_one_core("cores-rust-secondary-sort", "visits", 200 * MB, example("secondary-sort")),
]
