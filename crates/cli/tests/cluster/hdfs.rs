//! HDFS as the input and output of jobs on this machine.

use crate::cluster::{Cluster, blocks};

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
    run("-i $H/in --reduce 'echo first'").succeeds();
    run("-i $H/in --reduce 'echo second; false'").fails_with("exited with status 1");
    run("-i $H/new/out").fails_with("it holds the input");
    assert_eq!(cluster.read("new/out/part-00000"), "first\n");
    run("-i $H/in --reduce 'echo third' --on yarn").succeeds();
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
