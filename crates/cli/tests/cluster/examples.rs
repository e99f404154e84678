//! The examples on YARN, and beside Hadoop's own.

use crate::cluster::{Cluster, names_in, staging_area};
use crate::example_checks::{Bench, CHECKS};

#[test]
#[ignore = "needs the test cluster"]
fn each_example_gives_what_another_way_gives_and_leaves_no_intermediate_data() {
    let cluster = Cluster::with_input("", 512);
    // A job spends most of its time waiting for YARN's heartbeats.
    std::thread::scope(|scope| {
        let cluster = &cluster;
        for check in CHECKS {
            scope.spawn(move || check(&Bench(&cluster.place, &|script| cluster.shell(script))));
        }
    });
    assert!(!names_in(&staging_area()).iter().any(|name| name.starts_with("job_")));
}

#[test]
#[ignore = "needs the test cluster"]
fn hadoops_teravalidate_accepts_our_sort_of_its_teragens_data() {
    let cluster = Cluster::new();
    let stock = |name: &str| {
        format!(
            "hadoop jar $HADOOP_EXAMPLES_JAR {name} -jt local -Dmapreduce.client.completion.pollinterval=50 -Dmapreduce.client.progressmonitor.pollinterval=50"
        )
    };
    cluster
        .shell(&format!(
            "{} 100000 $H/theirs; mapmill example terasort $H/theirs $H/sorted --reducers 3",
            stock("teragen")
        ))
        .succeeds();
    cluster
        .shell(&format!(
            "{} $H/sorted $H/their-report; mapmill example teravalidate $H/sorted $H/report",
            stock("teravalidate")
        ))
        .succeeds();
    let report = cluster.read("their-report/part-r-00000");
    assert!(report.starts_with("checksum\t") && report.lines().count() == 1, "{report}");
    assert_eq!(cluster.read("report/part-00000"), report);
    let sums = cluster.shell("mapmill example teragen 100000 $H/ours; for it in ours theirs; do mapmill fs -cat $H/$it/part-* | cksum; done").succeeds();
    assert!(sums.contains(" 10000000\n") && sums.lines().next() == sums.lines().last(), "{sums}");
}
