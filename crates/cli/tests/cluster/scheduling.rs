//! Where and when tasks run, as the tasks themselves and the cluster see it.

use std::collections::BTreeSet;

use crate::cluster::{
    Cluster, NO_BACKUPS, NODES, NOT_UBER, application_in, await_idle, blocks, counter, json, report, webhdfs,
};
use crate::place::eventually;

/// Commands that print where they run.
const CONTAINER: &str = "'printenv CONTAINER_ID'";

fn distinct_containers(text: &str) -> BTreeSet<&str> {
    text.split_whitespace().collect()
}

#[test]
#[ignore = "needs the test cluster"]
fn maps_go_to_their_node_then_its_rack_then_anywhere_and_each_is_counted() {
    let cluster = Cluster::new();
    // The NameNode picks the node, and only the first rack has two.
    let put = || {
        cluster.put("in", blocks(11), "replication=1");
        let locations = json(&webhdfs(&format!("{}/in", cluster.directory), "GETFILEBLOCKLOCATIONS"));
        locations["BlockLocations"]["BlockLocation"][0]["hosts"][0].as_str().unwrap().to_owned()
    };
    let holder = std::iter::repeat_with(put).find(|host| host != NODES[2]).unwrap();
    await_idle();
    // Each map waits until all have started, and eleven fill the cluster.
    cluster.place.write_script(
        "map.sh",
        "#!/bin/sh\ntouch $1/$mapreduce_task_id\nuntil [ $(ls $1 | wc -l) = 11 ]; do sleep 0.2; done\necho $NM_HOST",
    );
    let ended = cluster.shell(&format!(
        "mkdir started; mapmill streaming -input $H/in -output $H/out -mapper \"map.sh $PWD/started\" \
         -Dmapreduce.job.maps=11 {NO_BACKUPS}"
    ));
    ended.succeeds();
    let hosts = cluster.read("out/part-00000");
    let (on_node, far) = (hosts.matches(&holder).count() as u64, hosts.matches(NODES[2]).count() as u64);
    let counted =
        ["Data-local", "Rack-local", "Other local"].map(|level| counter(&ended, &format!("{level} map tasks")));
    assert_eq!(counted, [on_node, 11 - on_node - far, far]);
    assert!(counted.iter().all(|&count| count >= 3), "{counted:?}");

    // Whether the scheduler waits for that node depends on the order of heartbeats, so this looks at what is asked for.
    await_idle();
    let (mut client, application) = cluster.start(
        "mapmill streaming -input $H/in -output $H/waits -mapper cat -Dmapreduce.job.queuename=small \
         -Dmapreduce.map.memory.mb=2048",
    );
    let asked = || {
        let requests = report(&application)["resourceRequests"].as_array().cloned().unwrap_or_default();
        let open = requests.iter().filter(|request| request["numContainers"] == 2);
        open.map(|request| request["resourceName"].as_str().unwrap().to_owned()).collect::<BTreeSet<_>>()
    };
    eventually(|| asked() == ["*", "/rack1", &holder].map(String::from).into());
    cluster.shell(&format!("mapmill job kill {application}")).succeeds();
    assert!(!client.wait().unwrap().success());
}

#[test]
#[ignore = "needs the test cluster"]
fn reduces_wait_for_slow_start_then_copy_while_maps_run_and_yarn_has_the_logs() {
    let cluster = Cluster::with_input(blocks(4), 512);
    cluster.place.write_script(
        "map.sh",
        "#!/bin/sh\necho said by $mapreduce_task_id >&2\n[ $mapreduce_task_partition != 0 ] || sleep 7; cat",
    );
    for (slow_start, starts_early) in [("", true), ("-Dmapreduce.job.reduce.slowstart.completedmaps=1", false)] {
        let ended = cluster.shell(&format!(
            "mapmill streaming -input $H/in -output $H/{starts_early} -mapper map.sh {NOT_UBER} {NO_BACKUPS} {slow_start}"
        ));
        ended.succeeds();
        // Three of four maps are copied, which is that much of the first third.
        assert!(!starts_early || ended.stderr().contains("reduce 25%"), "{}", ended.stderr());

        let fetch = || cluster.shell(&format!("yarn logs -applicationId {}", application_in(&ended.stderr()))).0.stdout;
        eventually(|| String::from_utf8_lossy(&fetch()).matches("said by task_").count() == 4);
        let logs = String::from_utf8(fetch()).unwrap();
        let at = |text: &str| logs.find(text).unwrap_or_else(|| panic!("no {text} in {logs}"));
        assert!(at("_0 succeeded") < at("_r_000000_0 started"));
        assert_eq!(at("_r_000000_0 started") < at("_m_000000_0 succeeded"), starts_early);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn containers_have_the_size_that_their_kind_of_task_asks_for() {
    let cluster = Cluster::with_input("a\n", 512);
    let ask = "curl -s --noproxy \"*\" $NM_HOST:8042/ws/v1/node/containers/$CONTAINER_ID | grep -o \"Needed[MB]*.:[0-9]*\" | cut -d: -f2 | xargs";
    let sizes = |options: &str| {
        cluster
            .shell(&format!("mapmill run -i $H/in --map '{ask}' --reduce 'cat; {ask}' {NOT_UBER} {options}"))
            .succeeds()
    };
    assert_eq!(sizes(""), "1024 1\n1024 1\n");
    let options = "-Dmapreduce.map.memory.mb=2048 -Dmapreduce.reduce.memory.mb=3072 -Dmapreduce.reduce.cpu.vcores=2";
    assert_eq!(sizes(options), "2048 1\n3072 2\n");
}

#[test]
#[ignore = "needs the test cluster"]
fn with_room_for_one_task_one_container_runs_them_all_and_reduces_never_starve_maps() {
    let cluster = Cluster::with_input(blocks(12), 512);
    let job = format!(
        "mapmill run -i $H/in --queue small --map {CONTAINER} --reducers 2 -Dmapreduce.job.reduce.slowstart.completedmaps=0"
    );
    let printed = cluster.shell(&format!("{job} --reduce 'cat; printenv CONTAINER_ID'")).succeeds();
    assert_eq!((printed.lines().count(), distinct_containers(&printed).len()), (14, 1));

    // A reduce of another size can start only if the maps' container is given back.
    await_idle();
    let printed = cluster
        .shell(&format!("{job} --reduce 'cat; printenv CONTAINER_ID' -Dmapreduce.reduce.memory.mb=1000"))
        .succeeds();
    assert_eq!((printed.lines().count(), distinct_containers(&printed).len()), (14, 2));
    cluster.assert_holds(&["in"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_small_job_runs_in_its_master_and_one_just_over_any_threshold_does_not() {
    let cluster = Cluster::with_input(blocks(9), 512);
    cluster.put("ten", blocks(10), "blocksize=512");
    for (options, is_small) in [
        ("-i $H/in", true),
        ("-i $H/ten", false),
        ("-i $H/ten -Dmapreduce.job.ubertask.maxmaps=10", true),
        ("-i $H/in --reducers 2", false),
        ("-i $H/in --reducers 2 -Dmapreduce.job.ubertask.maxreduces=2", true),
        ("-i $H/in -Dmapreduce.job.ubertask.maxbytes=4608", true),
        ("-i $H/in -Dmapreduce.job.ubertask.maxbytes=4607", false),
        ("-i $H/in -Ddfs.blocksize=4096", false),
        ("-i $H/in -Dmapreduce.map.memory.mb=1025", false),
        ("-i $H/in -Dmapreduce.job.ubertask.enable=false", false),
    ] {
        let printed = cluster.shell(&format!("mapmill run {options} --map {CONTAINER}")).succeeds();
        assert!(
            printed.lines().count() >= 9 && printed.lines().all(|it| it.ends_with("_000001") == is_small),
            "{options}: {printed}"
        );
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_job_that_waits_says_why() {
    let cluster = Cluster::with_input("a\n", 512);
    let job = "mapmill streaming -input $H/in -mapper cat -Dmapreduce.job.queuename=small";
    // Its master leaves only half of the room that a map needs.
    let (mut first, application) = cluster.start(&format!("{job} -output $H/first -Dmapreduce.map.memory.mb=2048"));
    eventually(|| {
        cluster
            .place
            .read("log")
            .contains("waiting for room: a map needs 2048 MB and 1 core on one node, and the queue")
    });
    let (mut second, _) = cluster.start(&format!("{job} -output $H/second"));
    eventually(|| cluster.place.read("log").contains("Queue's AM resource limit exceeded"));
    cluster.shell("mapmill job kill $(mapmill run -i $H/in -o $H/third --queue small --detach)").succeeds();
    assert_eq!(cluster.list("").len(), 3, "only `in`, and two jobs' staged output");
    cluster.shell(&format!("yarn application -kill {application}")).succeeds();
    assert_eq!([first.wait().unwrap().success(), second.wait().unwrap().success()], [false, true]);
    cluster.assert_holds(&["in", "second"]);
}
