"""Workloads that vary the keys, the records, the reducers, the formats and the user's programs."""

from commands import (
    COPY,
    KEYS_THEN_LINES,
    MB,
    MRJOB,
    RUN,
    SHIM,
    SORT,
    SPLIT_WORDS,
    SUM_COUNTS,
    TWO_REDUCERS,
    Workload,
    example,
    gnu_sort,
    hadoop_streaming,
    merged,
    pipeline,
    streaming,
)
from targets import COUNT, one_line_files

SIZE = 200 * MB
CODECS = {
    "gz": "GzipCodec",
    "deflate": "DefaultCodec",
    "bz2": "BZip2Codec",
    "snappy": "SnappyCodec",
    "lz4": "Lz4Codec",
    "zst": "ZStandardCodec",
}
MAPRED = "org.apache.hadoop.mapred"
LINES_PER_MAP = "-Dmapreduce.input.lineinputformat.linespermap=250000"
DECODED = '"$MAPMILL" fs -text "$@"'


def job(name: str, source: str, size: int, options: str, properties: str = "", reducers: int = 2) -> Workload:
    """One streaming job, in mapmill and in Hadoop."""
    arguments = (options, properties, reducers)
    return Workload(name, source, size, streaming(*arguments), hadoop_streaming(*arguments))


def sort(name: str, source: str, reducers: int = 2, view: str = merged()) -> Workload:
    work = job(name, source, SIZE, COPY, reducers=reducers)
    work.ours["run"] = f"{RUN} --map cat --reduce cat --reducers {reducers}"
    work.ours |= example("sort", f"--reducers {reducers}")
    work.peers |= gnu_sort()
    work.view = view
    return work


def ordered(name: str, source: str, fields: int, order: str) -> Workload:
    properties = (
        f"-Dmapreduce.job.output.key.comparator.class={MAPRED}.lib.KeyFieldBasedComparator"
        f" -Dstream.num.map.output.key.fields={fields} '-Dmapreduce.partition.keycomparator.options={order}'"
    )
    work = job(name, source, SIZE, COPY, properties)
    work.ours["run"] = f"{RUN} --map cat --reduce cat --reducers 2 --sort-by '{order}'"
    work.peers |= gnu_sort(order=f'-t "$TAB" {order}')
    work.view = merged(f'-t "$TAB" {order}')
    return work


def tuple_keys() -> Workload:
    gather = (
        """mawk -F '\\t' '{ if ($1 != user) printf "%s%s", (NR > 1 ? "\\n" : ""), user = $1; printf "\\t%s", $3 }"""
        """ END { print "" }'"""
    )
    peers = {"shell pipeline": f'{SORT} 4G -t "$TAB" -k1,1 -k2,2n "$IN" | {gather} >"$OUT"'}
    return Workload("tuple-keys", "visits", SIZE, example("secondary-sort", "--reducers 2"), peers)


def compressing(suffix: str) -> str:
    codec = f"org.apache.hadoop.io.compress.{CODECS[suffix]}"
    return (
        f"-Dmapreduce.output.fileoutputformat.compress=true -Dmapreduce.output.fileoutputformat.compress.codec={codec}"
    )


def there_and_back(name: str, source: str, size: int, writing: tuple[str, str], reading: str) -> list[Workload]:
    """A sort that writes a format, and a sort that reads it."""
    options, properties = writing
    write = job(f"write-{name}", source, size, f"{COPY} {options}", properties)
    write.view = f"{DECODED} | sort"
    read = job(f"read-{name}", source, size, f"{COPY} {reading}")
    read.prepare, read.view = streaming(f"{COPY} {options}", properties, reducers=0)["streaming"], KEYS_THEN_LINES
    return [write, read]


def codec(suffix: str) -> list[Workload]:
    size = SIZE // 5 if suffix == "bz2" else SIZE
    return there_and_back(suffix, "urls", size, ("", compressing(suffix)), "")


def sequence_file(name: str, properties: str) -> list[Workload]:
    writing = (f"-outputformat {MAPRED}.SequenceFileOutputFormat", properties)
    return there_and_back(name, "urls", SIZE, writing, f"-inputformat {MAPRED}.SequenceFileAsTextInputFormat")


def count(name: str, size: int, options: str, mapper: str, reducer: str) -> Workload:
    work = job(name, "gcide", size, options)
    work.peers |= pipeline(mapper, reducer)
    work.floors["the mapper alone, on one core"] = f'{mapper} <"$IN" >/dev/null'
    return work


def python_count() -> Workload:
    mapper, reducer = (f"$PYTHON $BENCH/jobs/{name}.py" for name in ("split_words", "sum_counts"))
    return count("python", SIZE // 4, f'-mapper "{mapper}" -reducer "{reducer}"', mapper, reducer)


def mrjob_count() -> Workload:
    script = f'{MRJOB} "$IN"'
    ours = f'{SHIM} {script} -r hadoop {TWO_REDUCERS} --hadoop-tmp-dir "file://$TMPDIR/mrjob" -o "file://$OUT"'
    peers = {"mrjob's local runner": f'{script} -r local --num-cores "$CORES" -o "$OUT"'}
    floors = {"the mapper alone, on one core": f"{script} --mapper >/dev/null"}
    return Workload("mrjob", "gcide", SIZE // 20, {"mrjob -r hadoop": ours}, peers, floors, view='sort "$@"')


def reformatted(name: str, options: str, properties: str = "") -> Workload:
    return job(name, "sort", SIZE, f"{COPY} {options}", properties)


def fixed_length() -> Workload:
    length = "-Dfixedlengthinputformat.record.length=100"
    return reformatted("fixed-length-input", f"-inputformat {MAPRED}.FixedLengthInputFormat", length)


def xml() -> Workload:
    work = reformatted("xml-input", "-inputreader 'StreamXmlRecordReader,begin=<row>,end=</row>'")
    work.prepare = """sed 's|.*|<row>&</row>|' "$IN" >"$OUT" """
    return work


WIDE = [
    sort("url-keys", "urls"),
    sort("zipf-keys", "zipf", view=KEYS_THEN_LINES),
    sort("equal-keys", "equal", view=KEYS_THEN_LINES),
    sort("sorted-keys", "sorted"),
    sort("reversed-keys", "reversed"),
    ordered("numeric-keys", "numbers", 1, "-k1,1n"),
    ordered("two-field-keys", "visits", 2, "-k1,1 -k2,2nr"),
    tuple_keys(),
    sort("10-byte-records", "short", view='sort --merge "$@" | cut -f1'),
    sort("10-kb-records", "long"),
    sort("10-mb-records", "huge"),
    *(sort(f"{reducers}-reducers", "sort", reducers) for reducers in (1, 2, 64, 1000)),
    one_line_files("10000-files", 10_000),
    *(work for suffix in CODECS for work in codec(suffix)),
    *sequence_file("seq", ""),
    *sequence_file("seq-blocks", f"{compressing('snappy')} -Dmapreduce.output.fileoutputformat.compress.type=BLOCK"),
    reformatted("key-value-input", f"-inputformat {MAPRED}.KeyValueTextInputFormat"),
    reformatted("n-line-input", f"-inputformat {MAPRED}.lib.NLineInputFormat", LINES_PER_MAP),
    fixed_length(),
    xml(),
    reformatted("typedbytes", "-io typedbytes"),
    count("combiner", SIZE // 2, f'{COUNT} -combiner "$SUM_COUNTS"', SPLIT_WORDS, SUM_COUNTS),
    count("aggregate", SIZE // 2, '-mapper "$TAG_WORDS" -reducer aggregate', SPLIT_WORDS, SUM_COUNTS),
    python_count(),
    mrjob_count(),
]
