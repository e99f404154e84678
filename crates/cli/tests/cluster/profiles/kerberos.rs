//! The `kerberos` profile: a real KDC, encrypted calls and data, and a user who is not HDFS's superuser.

use crate::cluster::{Cluster, NOT_UBER, application_in, blocks, counter};
use crate::place::eventually;

fn with_input() -> Cluster {
    let cluster = Cluster::new();
    cluster.place.write("in", blocks(12));
    cluster.shell("mapmill fs -mkdir -p $H; mapmill fs -Ddfs.blocksize=512 -put in $H/in").succeeds();
    cluster
}

#[test]
#[ignore = "needs the test cluster, started with the kerberos profile"]
fn containers_have_tokens_and_no_ticket() {
    let cluster = with_input();
    // More maps at once than one node has room for, so that some output crosses the shuffle service.
    cluster.place.write_script("map.sh", "#!/bin/sh\nsleep 3; ! klist -s && cat");
    let ended = cluster.shell("mapmill streaming -input $H/in -output $H/out -mapper map.sh -numReduceTasks 2");
    ended.succeeds();
    assert!(counter(&ended, "Bytes fetched from other nodes") > 0 && counter(&ended, "Failed map tasks") == 0);
    assert_eq!(cluster.shell("hadoop fs -cat $H/out/part-* | cut -f1 | sort").succeeds(), blocks(12));
    for place in ["--on local", "-Dmapreduce.job.ubertask.maxmaps=12"] {
        assert_eq!(cluster.shell(&format!("mapmill run -i $H/in --reduce 'wc -l' {place}")).succeeds(), "768\n");
    }
}

#[test]
#[ignore = "needs the test cluster, started with the kerberos profile"]
fn a_master_with_no_client_cleans_up_when_its_job_is_killed() {
    let cluster = with_input();
    let job = format!(
        "mapmill streaming -input $H/in -output $H/out -mapper 'sh -c \"touch $0; sleep 99\" '$PWD/started {NOT_UBER}"
    );
    let application = application_in(&cluster.shell(&format!("{job} -background")).stderr());
    eventually(|| cluster.place.path("started").exists());
    cluster.shell(&format!("mapmill job kill {application}")).succeeds();
    eventually(|| cluster.shell("mapmill fs -ls -C $H").succeeds().lines().count() == 1);
}

#[test]
#[ignore = "needs the test cluster, started with the kerberos profile"]
fn without_a_ticket_the_user_is_told_to_get_one() {
    let cluster = Cluster::new();
    for command in ["run -i in", "fs -ls /"] {
        cluster.shell(&format!("KRB5CCNAME=none mapmill {command}")).fails_with("run kinit");
    }
}

#[test]
#[ignore = "needs the test cluster, started with the kerberos profile"]
fn an_exit_leaves_kerberos_whole_for_threads_that_are_closing_connections() {
    let cluster = Cluster::new();
    // The dynamic linker names each library as it sets it up, and as it takes it down.
    let ended = cluster.shell("LD_DEBUG=libs mapmill fs -ls -d -C /");
    assert_eq!(ended.succeeds(), "/\n");
    let log = ended.stderr();
    let has_called = |phase| log.lines().any(|line| line.contains(phase) && line.contains("libkrb5"));
    assert!(has_called("calling init") && !has_called("calling fini"), "{log}");
    cluster.shell("mapmill fs -ls /missing").fails_with("No such file");
}
