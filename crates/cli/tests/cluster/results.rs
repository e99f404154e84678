//! A job gives the same bytes on the cluster as on one machine, and as stock Hadoop.

use std::fs;

use crate::cluster::{Cluster, NODES, NOT_UBER, application_in, blocks, counter, json};
use crate::place::{eventually, repository};

/// Half a megabyte of text in eight blocks, and the scripts of a word count.
fn with_text() -> Cluster {
    let licence = fs::read_to_string(repository().join("LICENSE")).unwrap();
    let lines = licence.lines().cycle().take(8000).zip(0u32..);
    let text: String = lines.map(|(line, number)| format!("{}\t{line}\n", number * 7919 % 1000)).collect();
    let cluster = Cluster::with_input(text, 64 << 10);
    cluster
        .shell(&format!("cp '{}'/crates/cli/tests/cases/core-wordcount/files/*.awk .", repository().display()))
        .succeeds();
    cluster
}

fn bytes_served() -> u64 {
    let metrics = |node| json(&format!("http://{node}:8042/jmx?qry=Hadoop:service=NodeManager,name=ShuffleMetrics"));
    NODES.iter().map(|node| metrics(node)["beans"][0]["ShuffleOutputBytes"].as_u64().unwrap()).sum()
}

const WORD_COUNT: &str = "-files map.awk,sum.awk -mapper 'awk -f map.awk' -combiner 'awk -f sum.awk' \
                          -reducer 'awk -f sum.awk' -numReduceTasks 3";

#[test]
#[ignore = "needs the test cluster"]
fn every_front_end_gives_the_same_bytes_as_on_one_machine() {
    let cluster = with_text();
    let pinned = "-Dmapreduce.input.fileinputformat.split.maxsize=50000 --reducers 3";
    for (name, job) in [
        ("count", format!("streaming {WORD_COUNT} -input $IN -output $OUT")),
        ("sort", "streaming -mapper cat -reducer cat -numReduceTasks 3 -input $IN -output $OUT".into()),
        ("run", format!("run -i $IN -o $OUT {pinned} --map 'awk -f map.awk' --reduce 'cut -f1 | uniq -c'")),
        ("rust-count", format!("example wordcount $IN $OUT {pinned}")),
        ("rust-sort", format!("example sort $IN $OUT {pinned} --memory 64K")),
    ] {
        let local = "-Dmapreduce.framework.name=local";
        cluster.shell(&format!("IN=$H/in OUT=$H/{name}; mapmill {job}")).succeeds();
        cluster.shell(&format!("IN=$H/in OUT=$H/{name}-embedded; mapmill {job} {local}")).succeeds();
        cluster
            .shell(&format!("IN=in OUT={name}; HADOOP_CONF_DIR= mapmill {job} -Dfs.local.block.size=65536"))
            .succeeds();
        let expected: Vec<_> = cluster
            .place
            .list(name)
            .into_iter()
            .map(|it| (it.clone(), cluster.place.read(&format!("{name}/{it}"))))
            .collect();
        assert_eq!(expected.iter().filter(|(_, text)| !text.is_empty()).count(), 3);
        assert!(cluster.files(name) == expected, "{name} differs on YARN");
        assert!(cluster.files(&format!("{name}-embedded")) == expected, "{name} differs on HDFS");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn streaming_gives_what_stock_hadoop_gives_and_stock_tools_see_it() {
    let cluster = with_text();
    // Each line is its own key, so the order of values cannot matter.
    let sort = "-Dstream.num.map.output.key.fields=2 -mapper cat -reducer cat -numReduceTasks 2";
    // Each of stock's tasks starts a JVM, so they are few and tuned for that.
    let few = "-Dmapreduce.input.fileinputformat.split.minsize=150000 -Dmapreduce.task.io.sort.mb=10 \
               -Dmapred.child.java.opts=-XX:TieredStopAtLevel=1 -Dmapreduce.client.completion.pollinterval=100";
    for (name, job) in [("count", WORD_COUNT), ("sort", sort)] {
        let ours = cluster.shell(&format!("mapmill streaming {few} {job} -input $H/in -output $H/{name}"));
        let stock = cluster.shell(&format!("mapred streaming {few} {job} -input $H/in -output $H/stock-{name}"));
        ours.succeeds();
        stock.succeeds();
        assert!(cluster.files(name) == cluster.files(&format!("stock-{name}")), "{name} differs");
        for name in [
            "Shuffled Maps ",
            "Map input records",
            "Map output records",
            "Reduce input groups",
            "Reduce output records",
        ] {
            assert!(counter(&ours, name) > 0 && counter(&ours, name) == counter(&stock, name), "{name}");
        }
        let status = cluster.shell(&format!("yarn application -status {}", application_in(&ours.stderr()))).succeeds();
        assert!(status.contains("\tState : FINISHED") && status.contains("Final-State : SUCCEEDED"), "{status}");
    }
    cluster.shell("hadoop jar \"$HADOOP_EXAMPLES_JAR\" wordcount -jt local $H/in $H/stock-words; mapmill example wordcount $H/in $H/words").succeeds();
    assert!(cluster.shell("hadoop fs -cat $H/words/part-00000").succeeds() == cluster.read("stock-words/part-r-00000"));
}

#[test]
#[ignore = "needs the test cluster"]
fn map_output_crosses_the_shuffle_service_and_can_be_compressed() {
    let cluster = with_text();
    // A NodeManager caches its metrics for a second.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let mut served = bytes_served();
    let fetched = [false, true].map(|is_compressed| {
        // More maps at once than one node has room for, so some must be on another node than any reducer.
        let ended = cluster.shell(&format!(
            "mapmill streaming -input $H/in -output $H/{is_compressed} -mapper 'sh -c \"sleep 3; cat\"' -numReduceTasks 2 \
             -Dmapreduce.map.output.compress={is_compressed}"
        ));
        ended.succeeds();
        let fetched = counter(&ended, "Bytes fetched from other nodes");
        assert!(fetched > 0, "{}", ended.stderr());
        served += fetched;
        eventually(|| bytes_served() == served);
        counter(&ended, "Reduce shuffle bytes")
    });
    assert!(fetched[1] < fetched[0] * 3 / 4, "{fetched:?}");
    assert!(cluster.files("true") == cluster.files("false"));
    cluster.assert_holds(&["false", "in", "true"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_task_gets_the_environment_that_the_settings_give_its_kind() {
    let cluster = Cluster::with_input("a\n", 512);
    let settings = "'-Dmapred.child.env=A=old' '-Dmapreduce.map.env=A=1,B=$NM_PORT:x' -Dmapreduce.reduce.env.B=own";
    let printed =
        cluster.shell(&format!("mapmill run -i $H/in {settings} --map 'echo $A $B' --reduce 'cat; echo $A $B'"));
    assert_eq!(printed.succeeds(), "1 8041:x\nold own\n");
}

#[test]
#[ignore = "needs the test cluster"]
fn local_input_shipped_files_and_side_files_work_as_on_one_machine() {
    let cluster = Cluster::with_input(blocks(1), 512);
    cluster.put("table", "from HDFS\n", "");
    fs::remove_file(cluster.place.path("table")).unwrap();
    cluster.place.write("odd $(name) \"'.txt", "odd\n");
    cluster.place.write_script("tools/map.sh", "#!/bin/sh\ncat - odd* table; echo $TZ $LC_COLLATE\n");
    let job = "run -i - --file odd* --file hdfs://$H/table --map tools/map.sh";
    for options in ["--on local", "", NOT_UBER] {
        let printed = cluster.shell(&format!("echo piped | TZ=Asia/Tokyo mapmill {job} {options}")).succeeds();
        assert_eq!(printed, "Asia/Tokyo C\nfrom HDFS\nodd\npiped\n");
    }
    let side =
        "'mkdir $mapreduce_task_output_dir/side; wc -l > $mapreduce_task_output_dir/side/$mapreduce_task_partition'";
    cluster
        .shell(&format!("mapmill run -i $H/in file://$PWD/in -o $H/out --reducers 0 --map {side} {NOT_UBER}"))
        .succeeds();
    assert_eq!(cluster.files("out/side"), [("0".into(), "64\n".into()), ("1".into(), "64\n".into())]);
    cluster.assert_holds(&["in", "out", "table"]);
}
