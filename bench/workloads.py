"""What the benchmark runs. In each command, $IN is the input and $OUT a path that does not exist yet."""

from dataclasses import dataclass, field

MB = 1_000_000
SORT = 'sort -s -t "$TAB" -k1,1 --parallel="$CORES" -S'
SPLIT_WORDS = """mawk '{ for (i = 1; i <= NF; i++) print $i "\\t1" }'"""
SUM_COUNTS = (
    """mawk 'BEGIN { FS = "\\t" } $1 "" != word { if (NR > 1) print word "\\t" sum; word = $1 ""; sum = 0 }"""
    """ { sum += $2 } END { if (NR) print word "\\t" sum }'"""
)
STREAMING = '"$MAPMILL" streaming -input "$IN" -output "$OUT"'
RUN = '"$MAPMILL" run -i "$IN" -o "$OUT"'
WRITE_AND_SYNC = {"copy and sync": 'dd if="$IN" of="$OUT" bs=1M conv=fsync'}


@dataclass
class Workload:
    """Commands that must all give the same lines, and floors that only show what the machine can do."""

    name: str
    source: str
    size: int
    ours: dict[str, str]
    peers: dict[str, str]
    floors: dict[str, str] = field(default_factory=dict)


def engines(workload: str) -> dict[str, str]:
    return {name: f'"$PYTHON" "$PEERS" {name.lower()} {workload} "$IN" "$OUT"' for name in ("DuckDB", "Polars")}


def gnu_sort(memory: str) -> dict[str, str]:
    return {"GNU sort": f'{SORT} {memory} -o "$OUT" "$IN"'}


def bounded_sort(name: str, size: int, memory: str) -> Workload:
    ours = {
        "example sort": f'"$MAPMILL" example sort "$IN" "$OUT" --memory {memory}',
        "run": f"{RUN} --map cat --reduce cat --memory {memory}",
    }
    return Workload(name, "sort", size, ours, gnu_sort(memory), WRITE_AND_SYNC)


def streamed(mapper: str, reducer: str) -> dict[str, str]:
    return {
        "streaming": f"{STREAMING} -mapper {mapper} -reducer {reducer} -numReduceTasks 2",
        "run": f"{RUN} --map {mapper} --reduce {reducer} --reducers 2",
    }


def word_count(name: str, size: int) -> Workload:
    ours = {"example wordcount": '"$MAPMILL" example wordcount "$IN" "$OUT"'}
    return Workload(name, "text", size, ours, engines("wordcount"))


def sort(name: str, size: int) -> Workload:
    ours = {"example sort": '"$MAPMILL" example sort "$IN" "$OUT"'}
    return Workload(name, "sort", size, ours, engines("sort") | gnu_sort("4G"), WRITE_AND_SYNC)


USUAL = [
    Workload(
        "streaming-sort",
        "sort",
        1000 * MB,
        streamed("cat", "cat"),
        gnu_sort("4G"),
        {"two pipes": 'cat "$IN" | cat | cat >/dev/null'},
    ),
    Workload(
        "streaming-wordcount",
        "text",
        200 * MB,
        streamed('"$SPLIT_WORDS"', '"$SUM_COUNTS"'),
        {"shell pipeline": f'{SPLIT_WORDS} <"$IN" | {SORT} 4G | {SUM_COUNTS} >"$OUT"'},
    ),
    word_count("rust-wordcount", 1000 * MB),
    sort("rust-sort", 1000 * MB),
    word_count("small-wordcount", 40 * MB),
    sort("small-sort", 40 * MB),
    bounded_sort("bounded-sort", 2000 * MB, "128M"),
    Workload("two-lines", "sort", 200, streamed("cat", "cat"), gnu_sort("1M")),
    Workload(
        "many-files",
        "files",
        200_000,
        streamed("cat", "cat"),
        {"a cat for each file": f'printf "%s\\0" "$IN"/* | xargs -0 -n 1 -P "$CORES" cat | {SORT} 1M >"$OUT"'},
    ),
]

# These take minutes and 40 GB of disk, so they run only by name.
ON_REQUEST = [bounded_sort("sort-1g-in-512m", 1000 * MB, "512M"), bounded_sort("sort-10g-in-512m", 10_000 * MB, "512M")]
