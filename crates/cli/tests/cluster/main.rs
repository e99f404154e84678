//! The real binary on the real cluster that `scripts/cluster start` runs. The tests share its room, so run them with
//! `--ignored --test-threads 1`. Those in `profiles` need another than the plain one.

#[path = "../cli/place.rs"]
#[expect(dead_code, reason = "the other suite uses the rest")]
mod place;

#[path = "../cli/case.rs"]
mod case;

#[path = "../cli/example_checks.rs"]
mod example_checks;

#[path = "../cli/page.rs"]
mod page;

mod cluster;
mod conformance;
mod differential;
mod docs;
mod endings;
mod examples;
mod faults;
mod features;
mod fs;
mod hdfs;
mod history;
mod profiles;
mod refusals;
mod results;
mod scheduling;
mod submission;
mod victim;
