"""Reading and writing HDFS from a client, beside Hadoop's own client."""

from commands import COPY, MB, Workload, hadoop, streaming_options

PUT = 'hadoop fs -mkdir -p /bench; hadoop fs -put -f "$IN" /bench/in; ln -s "$IN" "$OUT"'
RESET = 'rm -rf "$OUT"; "$MAPMILL" fs -rm -r -f -skipTrash /bench/out'


def fs(name: str, size: int, arguments: str, view: str = 'cat "$@"') -> Workload:
    ours, peers = {"fs": f'"$MAPMILL" fs {arguments}'}, {"hadoop fs": f"hadoop fs {arguments}"}
    return Workload(name, "sort", size, ours, peers, view=view, prepare=PUT, reset=RESET, needs_cluster=True)


def local_job() -> Workload:
    on_hdfs = "IN=hdfs://127.0.10.1:8020/bench/in OUT=hdfs://127.0.10.1:8020/bench/out;"
    options = streaming_options(COPY, "-Ddfs.replication=2 -jt local")
    ours = {"streaming": f'{on_hdfs} "$MAPMILL" streaming {options}'}
    peers = {"Hadoop": f"{on_hdfs} {hadoop('streaming.HadoopStreaming', options)}"}
    view = "hadoop fs -cat '/bench/out/part-*'"
    return Workload(
        "local-job-on-hdfs", "sort", 500 * MB, ours, peers, view=view, prepare=PUT, reset=RESET, needs_cluster=True
    )


WORKLOADS = [
    fs("hdfs-ls", 200, '-ls /bench/in >"$OUT"'),
    fs("hdfs-put", 500 * MB, '-put "$IN" /bench/out', "hadoop fs -cat /bench/out"),
    fs("hdfs-get", 500 * MB, '-get /bench/in "$OUT"'),
    local_job(),
]
