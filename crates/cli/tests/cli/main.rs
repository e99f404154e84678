//! Tests of the real binary. Those marked `ignore` need more than POSIX tools, and `.ci/run` runs them too.

mod case;
mod clean_up;
mod commands;
mod conformance;
mod diagnosis;
mod docs;
mod example_checks;
mod examples;
mod explanations;
mod faults;
mod fs;
mod history;
mod inputs;
mod model;
mod notification;
mod ordering;
mod outputs;
mod page;
mod place;
mod streaming;
