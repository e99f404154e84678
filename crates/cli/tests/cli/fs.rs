//! `mapmill fs` on local files. The cluster's suite compares it with Hadoop's.

use crate::place::Place;

#[test]
fn removing_a_link_spares_what_it_leads_to() {
    for name in ["link", "link/", "link/."] {
        let place = Place::new();
        place.write("kept/file", "");
        std::os::unix::fs::symlink("kept", place.path("link")).unwrap();
        place.mapmill(&["fs", "-rm", "-r", name]).succeeds();
        place.mapmill(&["fs", "-rm", "-r", "."]).fails_with("will not delete");
        place.mapmill(&["fs", "-rm", "-r", "kept/.."]).fails_with("will not delete");
        assert_eq!([place.list(""), place.list("kept")], [["kept"], ["file"]]);
    }
}

#[test]
fn nothing_is_replaced_unasked() {
    let place = Place::with_input("new");
    place.write("old", "old");
    for command in ["-put", "-get", "-cp", "-mv"] {
        place.mapmill(&["fs", command, "in", "old"]).fails_with("File exists");
    }
    place.mapmill(&["fs", "-touchz", "old"]).fails_with("old");
    place.mapmill(&["fs", "-cp", "-f", "old", "./old"]).fails_with("old");
    assert_eq!([place.read("in"), place.read("old")], ["new", "old"]);
    place.mapmill(&["fs", "-put", "-f", "in", "old"]).succeeds();
    assert_eq!(place.read("old"), "new");
    place.assert_holds(&["in", "old"]);
}

#[test]
fn a_pipe_or_a_descriptor_is_written_to_and_not_replaced() {
    let place = Place::with_input("new\n");
    let script = r#"mkfifo pipe; cat pipe & "$MAPMILL" fs -getmerge in pipe; wait; test -p pipe
        echo old >log; "$MAPMILL" fs -getmerge in /dev/fd/3 3>>log; cat log"#;
    assert_eq!(place.shell(script).succeeds(), "new\nold\nnew\n");
}

#[test]
fn shims_stand_in_for_hadoop_and_replace_nothing_else() {
    let place = Place::with_input("b\na\n");
    place.mapmill(&["shim", "it's here"]).succeeds();
    let script = "PATH=\"$PWD/it's here/bin:$PATH\"
        hadoop jar hadoop-streaming.jar -input in -output out -mapper cat && hdfs dfs -cat 'out/p*' && hadoop version";
    assert!(place.shell(script).succeeds().starts_with("a\t\nb\t\nHadoop 3."));
    place.shell("\"it's here/bin/hadoop\" jar mine.jar Main").fails_with("runs no Java");
    place.write("real/bin/yarn", "#!/bin/bash\n");
    place.mapmill(&["shim", "real"]).fails_with("is not a shim");
    assert_eq!(place.list("real/bin"), ["yarn"]);
}

#[test]
fn a_file_with_the_very_name_wins_over_a_pattern() {
    let place = Place::new();
    ["r[1]", "r1"].iter().for_each(|name| place.write(name, ""));
    place.mapmill(&["fs", "-rm", "r[1]"]).succeeds();
    place.assert_holds(&["r1"]);
}

#[test]
fn a_merge_refuses_to_read_its_last_result_and_says_that_it_skips_directories() {
    let place = Place::new();
    ["out/part", "out/key/part"].iter().for_each(|name| place.write(name, "a\n"));
    place.mapmill(&["fs", "-getmerge", "out", "out/all"]).says("`out/key' are left out").succeeds();
    place.mapmill(&["fs", "-getmerge", "out", "out/all"]).fails_with("is among the sources");
    assert_eq!(place.read("out/all"), "a\n");
}

#[test]
fn a_link_to_nothing_can_be_replaced() {
    let place = Place::with_input("a\n");
    std::os::unix::fs::symlink("gone", place.path("latest")).unwrap();
    place.mapmill(&["fs", "-put", "-f", "in", "latest"]).succeeds();
    assert_eq!(place.read("latest"), "a\n");
}
