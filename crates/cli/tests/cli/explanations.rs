//! Each kind of failure names its cause.

use crate::place::{Place, numbers};
use crate::streaming::stream;

#[test]
fn a_scripts_error_is_shown_with_its_input_and_can_be_replayed() {
    let place = Place::new();
    place.write("in/good", "1\n");
    place.write("in/poor", "2\nx\n");
    let script = "#!/bin/sh\nwhile read n; do [ $n != x ] || { echo \"ValueError: $n\" >&2; exit 3; }; echo $n; done\n";
    place.write_script("map.sh", script);
    let ended = stream(&place, &["-file", "map.sh", "-mapper", "map.sh", "-Dmapreduce.job.maps=1"]);
    ended.fails_with("ValueError: x").says("in/poor, bytes 0-4");
    let log = ended.stderr();
    let attempt = log.split_once("mapmill job replay ").unwrap().1.split_whitespace().next().unwrap();
    place.mapmill(&["job", "replay", attempt]).fails_with("ValueError: x");
    place.write_script("map.sh", "#!/bin/sh\ncat\n");
    place.write("in/new", "5\n");
    assert_eq!(place.mapmill(&["job", "replay"]).succeeds(), "2\t\nx\t\n");
    assert!(place.mapmill(&["job", "list", "succeeded"]).succeeds().contains("Replay of task_"));
    place.shell("echo 3 >in/poor; echo 4 >>in/poor; touch -t 209901010000 in/poor").succeeds();
    place.mapmill(&["job", "replay", attempt]).says("in/poor has changed");
    place.shell("rm in/poor").succeeds();
    place.mapmill(&["job", "replay", attempt]).fails_with("no map would now read");
    place.assert_holds(&["in", "map.sh"]);
}

#[test]
fn a_replay_reads_its_range_however_the_input_would_be_split_now() {
    let place = Place::new();
    place.write("in/a", "1\n2\n3\nx\n");
    place.write("in/b", "4\n5\n6\n7\n");
    place.write_script("map.sh", "#!/bin/sh\nawk '/x/ { exit 1 }'");
    stream(&place, &["-mapper", "./map.sh", "-Dmapreduce.job.maps=2"]).fails_with("in/a, bytes 0-8");
    place.shell("rm in/b").succeeds();
    place.mapmill(&["job", "replay"]).fails_with("in/a, bytes 0-8");
    place.write_script("map.sh", "#!/bin/sh\ncat");
    place.write("in/a", "1\n2\n3\n");
    assert_eq!(place.mapmill(&["job", "replay"]).succeeds(), "1\t\n2\t\n3\t\n");
}

#[test]
fn a_command_that_cannot_start_is_refused_before_any_task() {
    for (script, cause) in [
        ("#!/bin/sh\r\ncat\r\n", "Windows"),
        ("\u{feff}#!/bin/sh\ncat\n", "byte order mark"),
        ("#!/no/such/python\n", "/no/such/python"),
        ("#!/usr/bin/env no-such-python\n", "no-such-python"),
    ] {
        let place = Place::with_input("a\n");
        place.write_script("map.sh", script);
        let ended = stream(&place, &["-file", "map.sh", "-mapper", "map.sh"]);
        assert!(!ended.fails_with(cause).stderr().contains("Running job"), "{}", ended.stderr());
    }
    stream(&Place::with_input("a\n"), &["-mapper", "cat | sort"]).fails_with("no shell");
}

#[test]
fn a_killed_command_is_blamed_and_not_the_pipe_that_it_broke() {
    let place = Place::with_input(numbers(500_000));
    let ended = place.run(&["--map", "sleep 0.3; kill -KILL $$"]);
    ended.fails_with("SIGKILL").says("memory");
    assert!(!ended.stderr().to_lowercase().contains("broken pipe"));
}

#[test]
fn damaged_files_are_named_and_skipped_only_on_request() {
    let place = Place::new();
    place.write("text", numbers(200_000));
    for codec in ["gz", "deflate", "bz2", "snappy", "lz4", "zst"] {
        place.mapmill(&["run", "-i", "text", "-o", codec, "--compress", codec]).succeeds();
        let whole = std::fs::read(place.path(format!("{codec}/part-00000.{codec}"))).unwrap();
        place.write(format!("{codec}/cut.{codec}"), &whole[..whole.len() * 2 / 3]);
        place.mapmill(&["run", "-i", codec]).fails_with(&format!("cut.{codec}"));
        let ended = place.mapmill(&["run", "-i", codec, "--skip-damaged"]);
        assert!(ended.says(&format!("cut.{codec}")).succeeds() == numbers(200_000), "{codec}");
    }
}

#[test]
fn a_setting_that_does_nothing_comes_with_its_fix() {
    let comparator = "-Dmapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
    for (settings, fix) in [
        (&["-Dmapred.text.key.partitioner.options=-k1,1"][..], "add -partitioner"),
        (&[comparator, "-Dmapred.text.key.comparator.options=-k2,2n"], "stream.num.map.output.key.fields=2"),
        (&["-Dmapreduce.job.reducers=2"], "mapreduce.job.reduces"),
    ] {
        let place = Place::with_input("a\t1\n");
        stream(&place, &[settings, &["-mapper", "cat"]].concat()).says(fix).succeeds();
    }
}

#[test]
fn keys_that_a_combiner_changes_still_reach_the_right_reducer_in_order() {
    let place = Place::with_input(numbers(3000));
    let swap = "sed -E s/(...)(....)/\\2\\1/";
    stream(&place, &["-mapper", "cat", "-combiner", swap, "-reducer", "cat", "-numReduceTasks", "3"]).succeeds();
    place
        .mapmill(&["streaming", "-input", "in", "-output", "plain", "-mapper", swap, "-numReduceTasks", "3"])
        .succeeds();
    place.shell("diff -r out plain").succeeds();
}
