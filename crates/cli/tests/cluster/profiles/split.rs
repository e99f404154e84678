//! The `split` profile, in which each node has a network namespace. Run this through `scripts/cluster enter`.

use crate::cluster::NO_BACKUPS;
use crate::place::{eventually, repository};
use crate::victim::{LAST_MAP, Victim, assert_says};

#[test]
#[ignore = "needs the test cluster, started with the split profile"]
fn a_node_is_cut_off_and_comes_back_with_an_attempt_that_has_been_replaced() {
    // Maps are too large to share a node with the master.
    let job = Victim::start(
        "m_000005_0",
        &format!("{NO_BACKUPS} -Dmapreduce.map.memory.mb=4096 -Dmapreduce.task.timeout=6000"),
    );
    let (host, worker) = job.place_of(&format!("{LAST_MAP}_0"));
    let network = |action: &str| {
        job.shell(&format!("touch hold-r_000000; '{}/scripts/cluster' {action} {host}", repository().display()))
    };
    network("cut");
    eventually(|| job.cluster.place.read("log").contains("it is frozen or cut off"));
    assert_ne!(job.place_of("m_000005_1").0, host);
    // The attempt is still running behind the partition, and now goes on to finish.
    job.shell(&format!("kill -0 {worker}; rm hold-m_000005_0"));
    network("heal");
    assert_says(&job.finish(), &["Failed map tasks=1\n", "Map output records=384\n"]);
}
