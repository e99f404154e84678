//! What `streaming` does that the recorded cases do not show.

use crate::conformance::counters_in;
use crate::place::{Ended, Place, numbers};

fn stream(place: &Place, arguments: &[&str]) -> Ended {
    place.mapmill(&[&["streaming", "-input", "in", "-output", "out"], arguments].concat())
}

#[test]
fn the_log_has_hadoops_lines() {
    let place = Place::with_input("a\nb\n");
    let ended = stream(&place, &["-mapper", "cat", "-combiner", "cat", "-reducer", "head -n 1"]);
    assert_eq!(ended.succeeds(), "");
    ended.says(" INFO mapreduce.Job: Running job: job_").says(" INFO mapreduce.Job:  map 100% reduce 100%\n");
    ended.says("_0001 completed successfully\n").says(" INFO streaming.StreamJob: Output directory: out\n");
    let counters = counters_in(&ended.stderr());
    ended.says(&format!("Counters: {}\n\tJob Counters \n\t\tLaunched map tasks=1\n", counters.len()));
    let framework = |name| counters[&format!("Map-Reduce Framework/{name} records")];
    assert_eq!(["Combine input", "Combine output", "Reduce input", "Reduce output"].map(framework), [2, 2, 2, 1]);
}

#[test]
fn exit_codes_are_hadoops() {
    let place = Place::with_input("a\n");
    let code = |arguments: &[&str], cause| {
        stream(&place, arguments).fails_with(cause).says("Streaming Command Failed!\n").0.status.code()
    };
    assert_eq!(code(&["-mapper", "false"], "_m_000000_0, Status : FAILED"), Some(1));
    assert_eq!(code(&["-mapper", "cat", "-bogus", "x"], "Unrecognized option: -bogus"), Some(1));
    assert_eq!(code(&["-mapper", "no-such-program"], "cannot find the program `no-such-program`"), Some(1));
    assert_eq!(code(&["-mapper", "cat", "-input", "absent"], "Input path does not exist: absent"), Some(5));
    place.write("out/mine", "");
    assert_eq!(code(&["-mapper", "cat"], "Output directory out already exists"), Some(5));
}

#[test]
fn what_would_change_the_result_is_refused_not_ignored() {
    let place = Place::with_input("a\n");
    for [option, value] in [
        ["-D", "mapred.output.compress=true"],
        ["-D", "mapreduce.job.output.key.comparator.class=org.example.Order"],
        ["-inputformat", "org.example.Format"],
        ["-partitioner", "org.example.Partitioner"],
    ] {
        stream(&place, &["-mapper", "cat", option, value]).fails_with("mapmill does not support");
    }
    place.assert_holds(&["in"]);
}

#[test]
fn an_empty_value_or_reducer_counts_as_not_given() {
    let place = Place::with_input("a\t1\n");
    let marker = "-Dmapreduce.fileoutputcommitter.marksuccessfuljobs=false";
    stream(&place, &["-mapper", "cat", "-reducer", "", "-Dmapred.textoutputformat.separator=", marker]).succeeds();
    assert_eq!((place.list("out"), place.read("out/part-00000")), (vec!["part-00000".into()], "a\t1\n".into()));
}

#[test]
fn parts_of_a_map_only_job_go_from_the_largest_split_down() {
    let place = Place::new();
    place.write("in/a", "small\n");
    place.write("in/b", numbers(3));
    stream(&place, &["-mapper", "cat", "-reducer", "NONE"]).succeeds();
    assert_eq!(
        [place.read("out/part-00000"), place.read("out/part-00001")],
        [numbers(3).replace('\n', "\t\n"), "small\t\n".into()]
    );
}

#[test]
fn a_job_that_ships_files_gives_each_task_its_own_directory() {
    let place = Place::with_input("a\nb\n");
    place.write("data/table", "shipped\n");
    place.write("bin/map.sh", "#!/bin/sh\nls; cat alias; : >litter\n");
    let arguments =
        ["-mapper", "bin/map.sh", "-files", "data/table#alias", "-reducer", "uniq -c", "-Dmapreduce.job.maps=2"];
    stream(&place, &arguments).says("also shipping bin").succeeds();
    assert_eq!(
        place.read("out/part-00000").split_whitespace().collect::<Vec<_>>(),
        ["2", "alias", "2", "bin", "2", "shipped"]
    );
    place.assert_holds(&["bin", "data", "in", "out"]);
}
