//! The `no-shuffle` profile, whose NodeManagers lack the service.

use crate::cluster::{Cluster, NOT_UBER};

#[test]
#[ignore = "needs the test cluster, started with the no-shuffle profile"]
fn only_a_job_that_needs_the_service_is_refused() {
    let cluster = Cluster::with_input("a\n", 512);
    let run = |options: &str| cluster.shell(&format!("mapmill run -i $H/in {options}"));
    run(NOT_UBER).fails_with("has no shuffle service, which reducers need: add mapreduce_shuffle");
    assert_eq!([run("").succeeds(), run(&format!("--reducers 0 {NOT_UBER}")).succeeds()], ["a\n", "a\n"]);
    cluster.assert_holds(&["in"]);
}
