//! What `streaming` does that the recorded cases do not show.

use crate::case::counters_in;
use crate::place::{Ended, Place, numbers};

pub fn stream(place: &Place, arguments: &[&str]) -> Ended {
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
        ["-outputformat", "org.example.Format"],
        ["-D", "mapreduce.job.output.key.comparator.class=org.example.Order"],
        ["-inputformat", "org.example.Format"],
        ["-partitioner", "org.example.Partitioner"],
    ] {
        stream(&place, &["-mapper", "cat", option, value]).fails_with("mapmill does not").says("org.example.");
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
fn a_file_as_people_save_it_gives_the_clean_files_result() {
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| "\u{feff}é\t1\r\nb\t2\r\n".encode_utf16().flat_map(to_bytes).collect();
    let plain = ["é\t1\r\nb\t2", "é\t1\rb\t2\r", "\u{feff}é\t1\nb\t2\n"].map(Vec::from);
    for bytes in plain.into_iter().chain([u16::to_le_bytes, u16::to_be_bytes].map(utf16)) {
        for format in ["TextInputFormat", "KeyValueTextInputFormat", "org.apache.hadoop.mapred.lib.NLineInputFormat"] {
            let place = Place::new();
            place.write("in/данные 1.txt", &bytes);
            let mapper = if format.contains("NLine") { "cut -f2-" } else { "cat" };
            stream(&place, &["-mapper", mapper, "-inputformat", format]).succeeds();
            assert_eq!(place.read("out/part-00000"), "b\t2\né\t1\n", "{format} {bytes:?}");
        }
    }
}

#[test]
fn an_archive_is_unpacked_under_its_alias_and_a_debug_script_runs_after_a_failure() {
    let place = Place::with_input("a\n");
    place.write("data/table", "packed\n");
    place.write_script("debug.sh", "#!/bin/sh\necho \"debugged: $(cat \"$2\")\"\n");
    place.shell("tar czf data.tgz data").succeeds();
    let failing = ["-files", "debug.sh", "-mapper", "sh -c 'echo oops >&2; exit 1'", "-mapdebug", "./debug.sh"];
    stream(&place, &failing).fails_with("debugged: oops");
    stream(&place, &["-archives", "data.tgz#alias", "-mapper", "cat alias/data/table"]).succeeds();
    assert_eq!(place.read("out/part-00000"), "packed\t\n");
}

#[test]
fn library_classes_heed_their_options_as_in_hadoop() {
    let limited = ["-mapper", "cat", "-reducer", "aggregate", "-Daggregate.max.num.unique.values=2"];
    let regex = [
        "-Dmapred.output.key.class=org.apache.hadoop.io.Text",
        "-Dmapred.output.value.class=org.apache.hadoop.io.LongWritable",
        r"-Dmapred.mapper.regex=\<\p{Alpha}+\Q.\E",
        "-mapper",
        "org.apache.hadoop.mapred.lib.RegexMapper",
    ];
    let more_input = ["-mapper", "cat", "-Dmapred.input.dir=in", "-Dmapred.map.tasks=-1"];
    for (input, arguments, expected) in [
        ((0..6).map(|it| format!("UniqValueCount:a\t{it}\n")).collect(), &limited[..], "a\t3\n"),
        (String::from("<b. <é. <cd\n"), &regex, "<b.\t1\n"),
        (String::from("a\t1\n"), &more_input, "a\t1\na\t1\n"),
    ] {
        let place = Place::with_input(input);
        stream(&place, arguments).succeeds();
        assert_eq!(place.read("out/part-00000"), expected);
    }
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

#[test]
fn a_cached_file_can_be_named_by_a_property_and_the_first_file_of_a_name_wins() {
    let place = Place::with_input("a\n");
    ["one", "two", "three"].iter().for_each(|name| place.write(name, format!("{name}\n")));
    assert_eq!(stream(&place, &["-cacheFile", "missing#x"]).fails_with("cannot ship missing").0.status.code(), Some(2));
    let options = ["-Dmapred.cache.files=one#x", "-files", "two#y,three#y", "-mapper", "cat x y"];
    stream(&place, &options).says("three#y is left out").succeeds();
    assert_eq!(place.read("out/part-00000"), "one\t\ntwo\t\n");
}

#[test]
fn options_lose_their_quotes_and_have_their_variables_expanded() {
    let place = Place::new();
    place.write("in7", "a\n");
    place.write("table", "shipped\n");
    let options = r#"-D '"my.v=7"' -D tmpfiles=table -input 'in${my.v}' -output '"out${my.v}"' -cmdenv 'V=${my.v}'"#;
    let steps = r#"-mapper '"printenv V"' -reducer 'cat - table'"#;
    place.shell(&format!(r#""$MAPMILL" streaming {options} {steps}"#)).succeeds();
    assert_eq!(place.read("out7/part-00000"), "7\t\nshipped\t\n");
}

#[test]
fn a_program_is_found_before_cmdenv_counts_and_has_a_temporary_directory() {
    let place = Place::with_input("a\n");
    place.write_script("bin/printenv", "#!/bin/sh\necho another");
    let job = r#"streaming -input in -output out -cmdenv "PATH=$PWD/bin" -mapper 'printenv TMPDIR'"#;
    place.shell(&format!(r#"unset TMPDIR; "$MAPMILL" {job}"#)).succeeds();
    assert_eq!(place.read("out/part-00000"), "/tmp\t\n");
}

#[test]
fn a_report_counts_after_a_progress_bar_and_a_line_end_can_be_the_separator() {
    let place = Place::with_input("b\t1\na\t2\n");
    place.write_script("map.sh", "#!/bin/sh\ncat; printf 'half\\rreporter:counter:g,seen,3\\r\\n' >&2");
    stream(&place, &["-mapper", "map.sh", "-Dstream.map.output.field.separator=\n"])
        .says("\t\tseen=3\n")
        .says("half\r\n")
        .succeeds();
    assert_eq!(place.read("out/part-00000"), "a\t2\t\nb\t1\t\n");
}

#[test]
fn a_map_file_is_read_without_its_index_and_as_text_has_valid_utf8() {
    let place = Place::with_input(b"caf\xe9\t1\n");
    stream(&place, &["-mapper", "cat", "-outputformat", "SequenceFileOutputFormat"]).succeeds();
    place
        .shell("rm in; mkdir -p in/part; cp out/part-00000 in/part/data; mv out/part-00000 in/part/index; rm -r out")
        .succeeds();
    stream(&place, &["-mapper", "cat", "-inputformat", "SequenceFileAsTextInputFormat"]).succeeds();
    assert_eq!(place.read("out/part-00000"), "caf\u{fffd}\t1\n");
}
