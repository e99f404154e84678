//! Jobs that cannot run say why, and leave nothing.

use crate::cluster::{Cluster, MASTER};

#[test]
#[ignore = "needs the test cluster"]
fn each_refusal_names_its_cause() {
    let cluster = Cluster::with_input("a\n", 512);
    // Addresses of the test cluster at which nothing listens.
    let (no_yarn, no_hdfs) =
        (format!("-Dyarn.resourcemanager.address={MASTER}:1"), format!("-Dfs.defaultFS=hdfs://{MASTER}:1"));
    for (options, complaint) in [
        (&*no_yarn, "cannot reach the ResourceManager at 127.0.10.1:1: Connection refused"),
        (&no_hdfs, "cannot reach the NameNode at 127.0.10.1:1: Connection refused"),
        ("--queue nowhere", "unknown queue: nowhere"),
        ("-Dmapreduce.map.memory.mb=99999", "a map asks for 99999 MB and 1 core (mapreduce.map.memory.mb"),
        ("-Dmapreduce.reduce.cpu.vcores=99", "the largest container in this cluster has"),
        ("-Dmapreduce.map.memory.mb=3000 --queue small", "the largest container in the queue root.small has 2048 MB"),
        ("-o $H/in", "already exists"),
        ("-o $H/in/below", "not a directory"),
        ("-o $H/a:b", "cannot have a colon"),
        ("-o file://$PWD/out", "where the cluster's nodes cannot write"),
        ("-i in", "for the one on this machine, write file:///"),
        ("-i s3a://bucket/in", "only local files and HDFS"),
        ("--detach", "only a job on YARN with an output directory can be detached"),
    ] {
        cluster.shell(&format!("mapmill run -i $H/in {options}")).fails_with(complaint);
    }
    let stranger = "HADOOP_USER_NAME=stranger mapmill run -i $H/in -o $H/out";
    cluster.shell(stranger).fails_with("Permission denied: user=stranger");
    cluster.shell(&format!("{stranger} --on local")).fails_with("Permission denied: user=stranger");
    cluster.assert_holds(&["in"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_node_that_cannot_run_the_program_says_how_to_build_one() {
    let cluster = Cluster::with_input("a\n", 512);
    // To its loader, this is a program that was built on a newer Linux.
    cluster.shell("LC_ALL=C sed 's/GLIBC_2\\.17/GLIBC_9.17/' ../bin/mapmill > newer").succeeds();
    let ended = cluster.shell("mapmill run -i $H/in -Dmapmill.program=newer");
    ended.fails_with("a node cannot run this program").says("GLIBC_9.17").says("cargo zigbuild");
    cluster.assert_holds(&["in"]);
}
