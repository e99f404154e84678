//! What `streaming` and `run` offer beyond mapping and reducing, in containers.

use crate::cluster::{Cluster, NOT_UBER, blocks};

#[test]
#[ignore = "needs the test cluster"]
fn archives_are_unpacked_from_here_and_from_hdfs_unless_they_are_too_large() {
    let cluster = Cluster::with_input("a\n", 512);
    cluster.place.write("data/table", "packed\n");
    let pack = "tar czf near.tgz data; jar cf far.zip data; truncate -s 2G data/hole; tar cSf bomb.tar data";
    cluster.shell(&format!("{pack}; mapmill fs -put far.zip bomb.tar $H")).succeeds();
    let job = format!("mapmill streaming -input $H/in -output $H/out {NOT_UBER} -Dmapreduce.job.maps=1 -archives");
    cluster.shell(&format!("{job} hdfs://$H/bomb.tar")).fails_with("it unpacks to more than the limit");
    cluster
        .shell(&format!("{job} near.tgz#x,hdfs://$H/far.zip -mapper 'cat x/data/table far.zip/data/table'"))
        .succeeds();
    assert_eq!(cluster.read("out/part-00000"), "packed\t\npacked\t\n");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_failure_has_its_debug_scripts_words_and_can_be_replayed_here() {
    let cluster = Cluster::with_input("a\n", 512);
    cluster.place.write_script("debug.sh", "#!/bin/sh\necho \"debugged: $(cat \"$2\")\"\n");
    cluster.place.write_script("picky.sh", "#!/bin/sh\n[ -z \"$NM_HOST\" ] && exec cat; echo oops >&2; exit 1");
    let once = "-Dmapreduce.job.maps=1 -Dmapreduce.map.maxattempts=1 -Dmapreduce.reduce.maxattempts=1";
    for (steps, replayed) in
        [("-mapper picky.sh -mapdebug", "a\t\n"), ("-mapper cat -reducer picky.sh -reducedebug", "a\t\n")]
    {
        let ended = cluster.shell(&format!(
            "mapmill streaming -input $H/in -output $H/out {once} {NOT_UBER} -files debug.sh {steps} ./debug.sh"
        ));
        let log = ended.fails_with("debugged: oops").stderr();
        let replay = log.lines().find_map(|line| line.split_once("failed again: ")).unwrap().1;
        assert_eq!(cluster.shell(replay).succeeds(), replayed);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn run_orders_totally_skips_damage_and_splits_by_key() {
    let cluster = Cluster::with_input(blocks(4), 512);
    cluster.put("cut.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b", "");
    cluster
        .shell(
            "mapmill run -i $H/in $H/cut.gz -o $H/sorted --skip-damaged --total-order --sort-by -k1,1nr --reducers 3",
        )
        .says("cut.gz")
        .succeeds();
    let parts: Vec<_> = cluster.files("sorted").into_iter().skip(1).map(|(_, text)| text).collect();
    assert!(parts.iter().all(|part| part.lines().count() > 50), "{parts:?}");
    assert!(parts.concat().lines().eq(blocks(4).lines().rev()));

    cluster.shell("mapmill run -i $H/in -o $H/keys --split-by-key --reducers 2").succeeds();
    assert_eq!(cluster.list("keys").len(), 257);
    assert_eq!(cluster.shell("mapmill fs -cat $H/keys/*/part-*").succeeds(), blocks(4));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_shipped_directory_holds_just_what_it_holds_now() {
    let cluster = Cluster::with_input("a\n", 512);
    cluster.place.write("near/12:30 é", "near\n");
    let job = "mapmill run -i $H/in --file near --file hdfs://$H/far --map 'find -L near far -type f -exec cat {} +'";
    for version in ["1\n", "2\n"] {
        cluster.put("far/inner/table", version, "");
        assert_eq!(cluster.shell(job).succeeds(), format!("{version}near\n"));
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_replay_has_its_containers_variables_and_finds_its_local_input() {
    let cluster = Cluster::with_input("a\n", 512);
    cluster.place.write_script("picky.sh", "#!/bin/sh\n[ -z \"$NM_HOST\" ] && echo $C");
    let options = "-Dmapreduce.map.maxattempts=1 -Dmapreduce.job.maps=1 -Dmapreduce.map.env.C=set";
    let ended =
        cluster.shell(&format!("mapmill streaming -input file://$PWD/in -output $H/out -mapper picky.sh {options}"));
    assert!(!ended.fails_with("exited with status 1").stderr().contains("does nothing"));
    assert_eq!(cluster.shell("mapmill job replay").succeeds(), "set\t\n");
}
