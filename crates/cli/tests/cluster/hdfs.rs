//! HDFS as the input and output of jobs on this machine.

use crate::cluster::{Cluster, NODES, blocks, statuses_in};
use crate::place::eventually;
use crate::victim::{Outage, state_directory};

#[test]
#[ignore = "needs the test cluster"]
fn splits_end_where_blocks_do_and_no_line_is_lost_between_them() {
    let text: String = (0..999).map(|number| format!("{}\r\n", "x".repeat(number % 97 * number % 700))).collect();
    let cluster = Cluster::with_input(&text, 32 << 10);
    let run =
        |options: &str| cluster.shell(&format!("mapmill run --on local -i $H/in --reducers 0 {options}")).succeeds();
    assert!(run("") == text.replace('\r', ""));
    let starts: String = (0..text.len()).step_by(32 << 10).map(|start| format!("{start}\n")).collect();
    assert_eq!(run("--map 'printenv mapreduce_map_input_start'"), starts);
}

#[test]
#[ignore = "needs the test cluster"]
fn globs_directories_and_compressed_files_are_read_as_local_ones_are() {
    let cluster = Cluster::new();
    for (name, text) in
        [("logs/a/1.txt", "one\n"), ("logs/b/2.txt", "two\n"), ("logs/b/_hidden", "no\n"), ("logs/b/empty", "")]
    {
        cluster.put(name, text, "");
    }
    cluster.put("logs/c.gz", cluster.shell("echo three | gzip").0.stdout, "");
    let read = |input: &str| cluster.shell(&format!("mapmill run --on local --reducers 0 -i \"{input}\"")).succeeds();
    assert_eq!(read("$H/logs"), "one\ntwo\nthree\n");
    assert_eq!(read("hdfs://$H/logs/{b,a}/*.txt"), "one\ntwo\n");
    let without_site = "HADOOP_CONF_DIR= mapmill run -i hdfs://127.0.10.1$H/logs/a logs/b";
    assert_eq!(cluster.shell(without_site).succeeds(), "one\ntwo\n");
}

#[test]
#[ignore = "needs the test cluster"]
fn output_is_replaced_only_by_success_and_only_if_it_is_a_jobs() {
    let cluster = Cluster::with_input(blocks(1), 512);
    let run = |options: &str| {
        cluster.shell(&format!("mapmill run -Dmapreduce.framework.name=local -o $H/new/out --overwrite {options}"))
    };
    run("-i $H/in --reduce 'echo first | tee $mapreduce_task_output_dir/side'").succeeds();
    run("-i $H/in --reduce 'echo second; false'").fails_with("exited with status 1");
    run("-i $H/new/out").fails_with("it holds the input");
    assert_eq!(cluster.read("new/out/part-00000"), "first\n");
    cluster.shell("mapmill fs -chmod 750 $H/new/out").succeeds();
    run("-i $H/in --reduce 'echo third' --on yarn").succeeds();
    assert!(cluster.shell("mapmill fs -ls -d $H/new/out").succeeds().starts_with("drwxr-x---"));
    cluster.shell("mapmill run --on local -i $H/in -o $H/new --overwrite").fails_with("is another job's output");
    cluster.shell("mapmill fs -put in $H/own; mapmill fs -chmod 600 $H/own; mapmill fs -put -f in $H/own").succeeds();
    assert!(cluster.shell("mapmill fs -ls $H/own; mapmill fs -rm $H/own").succeeds().starts_with("-rw-------"));
    assert_eq!((cluster.list("new"), cluster.read("new/out/part-00000")), (vec!["out".into()], "third\n".into()));
    cluster.put("new/out/notes", "mine", "");
    run("-i $H/in").fails_with("notes is not a job's product");
    cluster.assert_holds(&["in", "new"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_signal_leaves_nothing_and_what_a_kill_leaves_is_swept() {
    let cluster = Cluster::with_input("a\n", 512);
    for (signal, entries) in [("TERM", 1), ("KILL", 2)] {
        cluster
            .shell(&format!("exec mapmill run --on local -i $H/in -o $H/out --map \"kill -s {signal} $$; sleep 60\""));
        assert_eq!(cluster.list("").len(), entries);
    }
    cluster.shell("mapmill run --on local -i $H/in -o $H/out").succeeds();
    cluster.assert_holds(&["in", "out"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn files_are_written_around_a_data_node_that_dies_and_one_that_is_dead() {
    let cluster = Cluster::new();
    // Each block goes to all three nodes, and with so many files the victim takes every place in a pipeline.
    let script = r#"seq 700000 >in; mapmill fs -mkdir -p $H
        put() { mapmill fs -Ddfs.replication=3 -Ddfs.blocksize=2m -put - $H/$1; }
        for n in $(seq 12); do
            { head -c 1000000 in; until [ -e go ]; do sleep 0.1; done; tail -c +1000001 in; } | put open-$n &
        done
        wait; put later <in"#;
    cluster.place.write("put.sh", script);
    let mut writers = cluster.spawn("env H=$H sh put.sh");
    let data = state_directory(&cluster);
    let begun = format!("find '{}' -path '*/rbw/*' -size +700k -newer put.sh 2>&-; :", data.display());
    eventually(|| cluster.place.shell(&begun).succeeds().lines().count() == 36);
    let outage = Outage::of(&cluster, format!("DataNode-{}", NODES[1]));
    cluster.place.write("go", "");
    assert!(writers.wait().unwrap().success() && cluster.place.read("log").is_empty(), "{}", cluster.place.read("log"));
    drop(outage);
    cluster.shell("hadoop fs -get $H got; for file in got/*; do cmp in $file; done").succeeds();
    assert_eq!(cluster.place.list("got").len(), 13);
}

#[test]
#[ignore = "needs the test cluster"]
fn files_have_the_replicas_blocks_and_mode_that_the_settings_give() {
    let cluster = Cluster::new();
    cluster.shell("seq 1000 | head -c 1024 >in; mapmill fs -mkdir -p $H; mapmill fs -put in $H/a").succeeds();
    for (name, umask) in [("b", "027"), ("c", "u=rwx,g=rx,o=")] {
        let options = format!("-Ddfs.replication=1 -Ddfs.blocksize=512 -Dfs.permissions.umask-mode={umask}");
        cluster.shell(&format!("mapmill fs {options} -put in $H/{name}")).succeeds();
        assert_eq!(cluster.read(name), cluster.place.read("in"));
    }
    let describe = |it: &serde_json::Value| format!("{} {} {}", it["replication"], it["blockSize"], it["permission"]);
    let found: Vec<_> = statuses_in(&cluster.directory).iter().map(describe).collect();
    assert_eq!(found, [r#"2 134217728 "644""#, r#"1 512 "640""#, r#"1 512 "640""#]);
}
