//! The `ha` profile: a pair of NameNodes and of ResourceManagers, of which the second is active, and YARN's checks of
//! both kinds of memory.

use crate::cluster::{Cluster, NOT_UBER, blocks, counter};
use crate::place::eventually;

#[test]
#[ignore = "needs the test cluster, started with the ha profile"]
fn a_job_finds_the_active_servers_and_rides_out_a_name_node_failover() {
    let cluster = Cluster::new();
    cluster.place.write("in", blocks(12));
    cluster.place.write_script("map.sh", "#!/bin/sh\ntouch $1/started; until [ -e $1/go ]; do sleep 0.1; done; cat");
    cluster.shell("hadoop fs -mkdir -p $H; hadoop fs -Ddfs.blocksize=512 -put in $H/in").succeeds();
    let (mut client, _) =
        cluster.start("mapmill streaming -input $H/in -output $H/out -mapper \"map.sh $PWD\" -numReduceTasks 3");
    eventually(|| cluster.place.path("started").exists());
    cluster.shell("hdfs haadmin -transitionToStandby n2; hdfs haadmin -transitionToActive n1; touch go").succeeds();
    assert!(client.wait().unwrap().success(), "{}", cluster.place.read("log"));
    assert!(cluster.place.read("log").contains("Data-local"));
    assert_eq!(cluster.shell("hadoop fs -cat $H/out/part-* | cut -f1 | sort").succeeds(), blocks(12));
}

#[test]
#[ignore = "needs the test cluster, started with the ha profile"]
fn mapmill_fits_its_containers_and_a_command_that_does_not_is_told_what_to_raise() {
    let cluster = Cluster::with_input("a\nb\nc\nd\n", 512);
    // Each map gives 300 MB, and each reduce gets more than its budget.
    let job = "mapmill streaming -input $H/in -Dmapreduce.job.maps=4 -Dmapreduce.map.maxattempts=1 -Dmapreduce.reduce.maxattempts=1";
    let ended = cluster
        .shell(&format!("{job} -output $H/out -mapper 'seq -f %099.0f 3000000' -reducer 'wc -l' -numReduceTasks 2"));
    assert_eq!(counter(&ended, "Reduce input records"), 12_000_000, "{}", ended.stderr());

    cluster.place.write_script("hog.sh", "#!/bin/sh\n{ head -c 1500M /dev/zero; sleep 20; } | tail -n 1");
    let ended = cluster.shell(&format!("{job} -output $H/hog -mapper hog.sh -Dmapreduce.job.maps=1 {NOT_UBER}"));
    ended.fails_with("its container used too much memory").says("mapreduce.map.memory.mb");
}

#[test]
#[ignore = "needs the test cluster, started with the ha profile"]
fn a_job_rides_out_a_resource_manager_failover() {
    let cluster = Cluster::new();
    cluster.place.write("in", blocks(2));
    cluster.place.write_script("map.sh", "#!/bin/sh\ntouch $1/started; until [ -e $1/go ]; do sleep 0.1; done; cat");
    // Reduces are of another size than maps, so only the other ResourceManager can grant their containers.
    let (mut client, _) = cluster.start(
        "mapmill streaming -input file://$PWD/in -output $H/out -mapper \"map.sh $PWD\" -numReduceTasks 2 \
         -Dmapreduce.reduce.memory.mb=2048",
    );
    eventually(|| cluster.place.path("started").exists());
    cluster.shell("yarn rmadmin -transitionToStandby n2; yarn rmadmin -transitionToActive n1; touch go").succeeds();
    let (has_succeeded, log) = (client.wait().unwrap().success(), cluster.place.read("log"));
    assert!(has_succeeded && !log.contains("master was lost"), "{log}");
    assert_eq!(cluster.shell("mapmill fs -cat $H/out/part-* | cut -f1 | sort").succeeds(), blocks(2));
}
