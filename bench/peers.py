"""The workloads in DuckDB, Polars and Spark, with each one's own operators: peers.py ENGINE WORKLOAD IN OUT."""

import os
import sys


def duckdb_run(workload: str, source: str, target: str) -> None:
    import duckdb

    csv = ["header false", "delim '\t'", "quote ''", "escape ''"]
    reading = ", ".join(option.replace(" ", " = ") for option in csv)
    columns = "{'line': 'varchar'}" if workload == "wordcount" else "{'key': 'varchar', 'value': 'varchar'}"
    rows = f"read_csv($source, {reading}, auto_detect = false, columns = {columns})"
    words = f"select unnest(string_split(line, ' ')) as word from {rows}"
    queries = {
        "wordcount": f"select word, count(*) from ({words}) where word <> '' group by word order by word",
        "sort": f"select * from {rows} order by key",
    }
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    copy = f"copy ({queries[workload]}) to $target ({', '.join(csv)})"
    connection.execute(copy, {"source": source, "target": target})


def polars_run(workload: str, source: str, target: str) -> None:
    import polars as pl

    names = ["key"] if workload == "wordcount" else ["key", "value"]
    schema = {name: pl.String for name in names}
    rows = pl.scan_csv(source, has_header=False, separator="\t", quote_char=None, schema=schema)
    if workload == "wordcount":
        words = rows.select(pl.col("key").str.split(" ")).explode("key")
        rows = words.filter(pl.col("key") != "").group_by("key").len()
    rows.sort("key").sink_csv(target, include_header=False, separator="\t", quote_style="never")


def spark_run(workload: str, source: str, target: str) -> None:
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as f

    cores = len(os.sched_getaffinity(0))
    builder = SparkSession.builder.master(f"local[{cores}]").config("spark.driver.memory", "8g")
    builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
    spark = builder.config("spark.ui.enabled", False).config("spark.sql.shuffle.partitions", cores).getOrCreate()
    rows = spark.read.text(source)
    if workload == "wordcount":
        words = rows.select(f.explode(f.split("value", " ")).alias("word")).where("word <> ''")
        rows = words.groupBy("word").count().sort("word").select(f.concat_ws("\t", "word", "count"))
    else:
        rows = rows.sort("value")
    rows.write.text(target)


if __name__ == "__main__":
    {"duckdb": duckdb_run, "polars": polars_run, "spark": spark_run}[sys.argv[1]](*sys.argv[2:])
