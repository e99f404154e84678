//! The docs' commands for a cluster.

use std::fs;

use crate::cluster::Cluster;
use crate::page::{pages, run_blocks};
use crate::place::repository;

#[test]
#[ignore = "needs the test cluster"]
fn the_commands_for_a_cluster_print_what_the_docs_show() {
    let has_some = |page: &String| fs::read_to_string(repository().join(page)).unwrap().contains("```sh cluster");
    let counts = pages().into_iter().filter(has_some).map(|page| {
        let cluster = Cluster::new();
        run_blocks(&page, "sh", |script| cluster.shell(&format!("unset HADOOP_CONF_DIR\n{script}")));
        run_blocks(&page, "sh cluster", |script| cluster.shell(script))
    });
    assert!(counts.sum::<usize>() > 0);
}
