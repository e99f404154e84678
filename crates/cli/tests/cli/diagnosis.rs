//! Each finding is made of a job that deserves it, and of no other.

use crate::history::job_json;
use crate::place::{Place, numbers};

/// The kind and the words of each finding about the latest job that calls for action.
fn problems(place: &Place) -> Vec<(String, String)> {
    let findings = job_json(place, &["status"])["diagnosis"].as_array().cloned().unwrap();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    // Whether a task straggles depends on the machine's other work.
    let problems = findings.iter().filter(|it| it["advice"] != "" && it["kind"] != "straggler");
    problems.map(|it| (text(&it["kind"]), text(&it["text"]) + " " + &text(&it["advice"]))).collect()
}

#[track_caller]
fn only_problem(place: &Place, kind: &str) -> String {
    let mut problems = problems(place);
    assert!(problems.len() == 1 && problems[0].0 == kind, "{problems:?}");
    problems.remove(0).1
}

#[test]
fn a_hot_key_is_named_with_its_reducer_through_each_interface_and_a_balanced_job_raises_no_alarm() {
    let place = Place::with_input(numbers(20_000));
    place.run(&["--reducers", "8", "--map", "cat"]).succeeds();
    assert_eq!(problems(&place), []);
    place.write("in", numbers(20_000) + &"hot\n".repeat(20_000));
    let comparator = "-Dmapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
                      -Dmapreduce.partition.keycomparator.options=-k1,1r";
    for job in [
        "run -i in -o out --reducers 8".into(),
        "run -i in -o out --reducers 8 --sort-by -k1,1r".into(),
        "example sort in out --reducers 8".into(),
        format!("streaming -input in -output out -mapper cat -numReduceTasks 8 {comparator}"),
    ] {
        let part = place.shell(&format!("rm -rf out; \"$MAPMILL\" {job} && grep -l hot out/*")).succeeds();
        let (text, reducer) = (only_problem(&place, "skew"), &part.trim()[part.len() - 2..]);
        assert!(text.starts_with(&format!("Reducer {reducer} got")) && text.contains("key is `hot`"), "{job}: {text}");
    }
}

#[test]
fn the_memory_that_a_spill_calls_for_avoids_it() {
    let place = Place::with_input(numbers(300_000));
    place.run(&["--memory", "1M"]).succeeds();
    let text = only_problem(&place, "spill");
    place.run(&["--memory", text.split_once("--memory ").unwrap().1.split(' ').next().unwrap()]).succeeds();
    assert_eq!(problems(&place), []);
}

#[test]
fn an_input_that_cannot_be_split_and_many_tiny_files_are_pointed_out() {
    let place = Place::with_input(numbers(1_000_000));
    place
        .shell("gzip -1 <in >in.gz; mv in in.csv; mkdir tiny; for n in $(seq 120); do echo $n >tiny/$n; done")
        .succeeds();
    for (job, kind, words) in [
        ("run -i in.csv --map cat", "unsplittable", "--no-header"),
        ("run -i in.gz", "unsplittable", "in.gz, because its compression"),
        ("example wordcount in.gz out", "unsplittable", "in.gz"),
        ("run -i tiny", "tiny_files", "120 maps"),
    ] {
        place.shell(&format!("\"$MAPMILL\" {job} -j 2 >/dev/null")).succeeds();
        assert!(only_problem(&place, kind).contains(words), "{job}");
    }
}

#[test]
#[ignore = "needs util-linux, for a terminal"]
fn a_straggler_and_the_time_in_the_users_program_are_in_the_summary_on_a_terminal() {
    let place = Place::new();
    (0..5).for_each(|number| place.write(format!("in/{number}"), format!("{number}\n")));
    place.write_script("map.sh", "#!/bin/sh\ngrep -q 3 && sleep 3; echo");
    let printed = place.shell("script -qec \"'$MAPMILL' run -i in -o out --map ./map.sh\" /dev/null").succeeds();
    assert!(printed.contains("The map task 3 took") && printed.contains("waiting for your commands"), "{printed}");
}
