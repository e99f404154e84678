//! Every recorded case, on one machine.

use crate::case::{Case, files_in};
use crate::place::Place;

#[test]
fn every_case_matches_hadoop_in_every_mode() {
    for extra in [&[][..], &["-Dmapmill.memory=4K"], &["-Dmapmill.worker.processes=true"]] {
        for case in Case::all() {
            let place = Place::new();
            files_in(&case.folder).iter().for_each(|(path, bytes)| place.write(path, bytes));
            let arguments: Vec<_> = ["streaming"].into_iter().chain(case.args.iter().map(String::as_str)).collect();
            case.assert_matches(&place.mapmill(&[&arguments, extra].concat()), &place.path("out"));
        }
    }
}
