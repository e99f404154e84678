//! The jobs on the Rust API, and word count through all three doors.

use std::collections::BTreeMap;
use std::io::Read;

use crate::example_checks::{Bench, CHECKS};
use crate::place::{Place, numbers};

const SPLIT_WORDS: &str = r#"awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"#;
const SUM: &str = r#"awk -F '\t' '{ sum[$1] += $2 } END { for (word in sum) print word "\t" sum[word] }'"#;

fn check_word_count(text: &[u8]) {
    let mut counts = BTreeMap::<&[u8], u64>::new();
    let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    let mut expected: Vec<_> =
        counts.iter().map(|(word, count)| [word, format!("\t{count}\n").as_bytes()].concat()).collect();
    expected.sort();

    let place = Place::with_input(text);
    let jobs: [&[&str]; 3] = [
        &["example", "wordcount", "in", "out", "--reducers", "2"],
        &["run", "-i", "in", "-o", "out", "--map", SPLIT_WORDS, "--reduce", SUM, "--reducers", "2"],
        &[
            "streaming",
            "-input",
            "in",
            "-output",
            "out",
            "-mapper",
            SPLIT_WORDS,
            "-combiner",
            SUM,
            "-reducer",
            SUM,
            "-numReduceTasks",
            "2",
        ],
    ];
    for arguments in jobs {
        assert!(place.command(crate::place::MAPMILL, arguments).env("LC_ALL", "C").output().unwrap().status.success());
        let parts = ["out/part-00000", "out/part-00001"].map(|part| std::fs::read(place.path(part)).unwrap()).concat();
        let mut lines: Vec<_> = parts.split_inclusive(|&byte| byte == b'\n').collect();
        lines.sort();
        assert!(lines == expected, "{}", arguments[0]);
        std::fs::remove_dir_all(place.path("out")).unwrap();
    }
}

#[test]
fn word_count_of_the_licence_equals_a_plain_count() {
    check_word_count(include_bytes!("../../../../LICENSE"));
}

#[test]
#[ignore = "needs Debian's dict-gcide"]
fn word_count_of_gcide_equals_a_plain_count() {
    let (packed, mut text) = (std::fs::File::open("/usr/share/dictd/gcide.dict.dz").unwrap(), Vec::new());
    flate2::read::GzDecoder::new(packed).read_to_end(&mut text).unwrap();
    assert!(text.len() > 39_000_000);
    check_word_count(&text);
}

#[test]
fn sort_is_stable_and_in_total_order_across_balanced_parts() {
    let scattered = (0..200_000u32).map(|line| format!("{}\t{line}\n", line.wrapping_mul(2_654_435_761) % 50_000));
    for text in [scattered.collect(), numbers(200_000)] {
        let place = Place::with_input(&text);
        place.mapmill(&["example", "sort", "in", "out", "--reducers", "4", "--memory", "1M"]).succeeds();
        let parts = [0, 1, 2, 3].map(|index| place.read(&format!("out/part-0000{index}")));
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.sort_by_key(|line| line.split('\t').next());
        assert!(parts.concat() == lines.concat());
        assert!(parts.iter().all(|part| (45_000..55_000).contains(&part.lines().count())));
    }
}

#[test]
fn each_example_gives_what_another_way_gives_and_leaves_no_intermediate_data() {
    let place = Place::new();
    let shell = |script: &str| {
        place.shell(&format!("set -e; mkdir -p jobs; H=jobs; mapmill() {{ \"$MAPMILL\" \"$@\"; }}; {script}"))
    };
    CHECKS.iter().for_each(|check| check(&Bench(&place, &shell)));
    assert_eq!(place.list("../scratch"), [""; 0]);
}

#[test]
fn an_example_that_needs_one_reducer_keeps_it_with_reducers_auto() {
    let place = Place::with_input("item\t1\n".repeat(1 << 20));
    place.mapmill(&["example", "top", "-k", "2", "in", "out", "--reducers", "auto", "-j", "2"]).succeeds();
    assert_eq!(place.list("out"), ["_SUCCESS", "part-00000"]);
}

#[test]
fn a_chain_is_refused_before_its_first_job_if_its_output_exists() {
    let place = Place::new();
    place.shell("mkdir out; $MAPMILL example grep missing out x").fails_with("already exists");
    place.shell("$MAPMILL example grep missing new/deep x").fails_with("missing");
    place.assert_holds(&["out"]);
}
