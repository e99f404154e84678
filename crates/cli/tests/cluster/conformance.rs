//! Every recorded case, on YARN and HDFS.

use crate::case::{Case, files_in};
use crate::cluster::{Cluster, quoted};

fn check(is_small_job_mode_on: bool) {
    let (cluster, cases) = (Cluster::new(), Case::all());
    for case in &cases {
        files_in(&case.folder)
            .iter()
            .for_each(|(path, it)| cluster.place.write(format!("c/{}/{path}", case.name()), it));
    }
    cluster.shell("hadoop fs -mkdir -p $H; hadoop fs -put -d c $H").succeeds();
    let run = |case: &Case| {
        let (name, mut job) = (case.name(), String::new());
        for (before, argument) in [""].into_iter().chain(case.args.iter().map(String::as_str)).zip(&case.args) {
            let on_hdfs = |path| format!("{}/c/{name}/{path}", cluster.directory);
            let is_path = ["-input", "-output"].contains(&before);
            job += &quoted(&if is_path {
                mapmill_storage::split_path_list(argument).into_iter().map(on_hdfs).collect::<Vec<_>>().join(",")
            } else {
                argument.clone()
            });
        }
        // The cases were recorded in Hadoop's local mode, which aims for one map.
        let settings = format!("-Dmapred.map.tasks=1 -Dmapreduce.job.ubertask.enable={is_small_job_mode_on}");
        cluster.shell(&format!("cd c/{name}; mapmill streaming {settings} {job}"))
    };
    // A job spends most of its time waiting for YARN's heartbeats.
    let endings: Vec<_> = std::thread::scope(|scope| {
        let lanes =
            cases.chunks(cases.len().div_ceil(4)).map(|it| scope.spawn(|| it.iter().map(run).collect::<Vec<_>>()));
        lanes.collect::<Vec<_>>().into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    cluster.shell("hadoop fs -get $H/c got").succeeds();
    for (case, ended) in cases.iter().zip(&endings) {
        case.assert_matches(ended, &cluster.place.path(format!("got/{}/out", case.name())));
        assert!(!ended.0.status.success() || ended.stderr().contains("Submitted application"));
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn every_case_matches_hadoop_in_small_job_mode() {
    check(true);
}

#[test]
#[ignore = "needs the test cluster"]
fn every_case_matches_hadoop_in_containers() {
    check(false);
}
