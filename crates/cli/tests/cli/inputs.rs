//! What `run` reads, and what it refuses.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::place::{Place, numbers};

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_result() {
    let utf16: Vec<_> = "\u{feff}é\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let plain =
        ["é\nb", "é\r\nb\r\n", "é\rb\r", "\u{feff}é\nb\n"].map(|text| ("a b [1] ünï", text.as_bytes().to_vec()));
    let packed = [("in", utf16.clone()), ("in.gz", gzip(&utf16)), ("in", gzip("é\rb".as_bytes()))];
    for (name, bytes) in plain.into_iter().chain(packed) {
        let place = Place::new();
        place.write(name, &bytes);
        assert_eq!(place.mapmill(&["run", "-i", name, "--map", "cat"]).succeeds(), "b\né\n", "{bytes:?}");
    }
}

#[test]
fn bad_input_is_named_and_leaves_nothing() {
    let place = Place::new();
    place.write("cut.gz", &gzip(numbers(100_000).as_bytes())[..50_000]);
    place.write("empty.gz", "");
    place.write("plain.lz4", "a\n");
    place.write("wide.txt", b"\xff\xfe\0\0a\0\0\0");
    place.write("packed.xz", b"\xfd7zXZ\0...");
    place.write("twice.gz", gzip(&gzip(b"a\n")));
    place.shell("mkdir pipes; mkfifo pipes/p; tar czf all.tgz wide.txt").succeeds();
    place.write("half.txt", b"\xff\xfea\0\n\0\0\xd8");
    place.write("loop/file", "");
    symlink(".", place.path("loop/again")).unwrap();
    symlink("nowhere", place.path("dangling")).unwrap();
    let names = place.list("");
    for (input, cause) in [
        ("absent", "input path does not exist: absent"),
        ("*.log", "*.log matches 0 files"),
        ("dangling", "dangling is a link to nothing"),
        ("loop", "loop/again is a link to a directory above it"),
        ("cut.gz", "cannot read cut.gz: it is cut off"),
        ("plain.lz4", "plain.lz4: it is cut off, or is no .lz4 file"),
        ("empty.gz", "empty.gz is cut off"),
        ("wide.txt", "it is UTF-32"),
        ("packed.xz", "packed.xz is compressed with xz"),
        ("twice.gz", "twice.gz: it is compressed twice"),
        ("all.tgz", "all.tgz: it is a tar archive"),
        ("pipes", "pipes/p is a pipe"),
        ("pipes/*", "pipes/p is a pipe"),
        ("**/file", "would match only one level"),
        ("{**,loop}/file", "would match only one level"),
        ("half.txt", "not valid UTF-16"),
        ("hdfs:///data", "is HADOOP_CONF_DIR set?"),
    ] {
        place.mapmill(&["run", "-i", input, "-o", "new/out", "--map", "cat"]).fails_with(cause);
        place.assert_holds(&names.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_unreadable_file_is_refused_before_any_task_runs() {
    // Not even root can read this one from its start.
    let place = Place::with_input("a\n");
    place.run(&["/proc/self/mem", "--map", "tee ran"]).fails_with("/proc/self/mem");
    place.assert_holds(&["in"]);
}

#[test]
fn files_come_in_the_order_given_and_the_odd_ones_are_named() {
    let place = Place::new();
    for name in ["z", "d/b", "d/a/deep", "d/_skipped", "d/_SUCCESS", "_named", "s*r", "star"] {
        place.write(name, format!("{name}\n"));
    }
    place.write(OsStr::from_bytes(b"d/c\xff"), "raw name\n");
    let ended = place.mapmill(&["run", "--reducers", "0", "-i", "z", "d", "_named", "s*r", "-i", "[y-z]"]);
    assert_eq!(ended.succeeds(), "z\nd/a/deep\nd/b\nraw name\n_named\ns*r\nz\n");
    ended.says("starts with _ or a dot: d/_skipped\n").says("given more than once, and read each time: z\n");
}

#[test]
fn a_wildcard_does_not_lead_into_hidden_directories() {
    let place = Place::new();
    ["logs/day/a", "logs/.snapshot/a"].iter().for_each(|name| place.write(name, format!("{name}\n")));
    assert_eq!(place.mapmill(&["run", "-i", "./logs/*/*"]).says("logs/.snapshot/a").succeeds(), "logs/day/a\n");
    assert_eq!(place.mapmill(&["run", "-i", "logs/.s*/*"]).succeeds(), "logs/.snapshot/a\n");
}

#[test]
fn each_alternative_in_braces_counts_as_spelt_out() {
    let place = Place::new();
    ["logs/_jan", "logs/feb"].iter().for_each(|name| place.write(name, format!("{name}\n")));
    let ended = place.mapmill(&["run", "-i", "logs/{_jan,feb,mra}"]);
    assert_eq!(ended.says("part of an input pattern: logs/mra\n").succeeds(), "logs/_jan\nlogs/feb\n");
}

#[test]
fn every_stream_of_a_joined_deflate_file_is_read_to_its_end() {
    let deflate = |text: &str| {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    let (place, joined) = (Place::new(), ["a\n", "", "b\n"].map(deflate).concat());
    place.write("whole.deflate", &joined);
    place.write("cut.deflate", &joined[..joined.len() - 3]);
    assert_eq!(place.mapmill(&["run", "-i", "whole.deflate"]).succeeds(), "a\nb\n");
    place.mapmill(&["run", "-i", "cut.deflate"]).fails_with("cannot read cut.deflate");
}

#[test]
fn pipes_are_read_to_their_end() {
    let place = Place::with_input(numbers(300_000));
    for script in [
        "cat in | \"$MAPMILL\" run -i -",
        "cat in | \"$MAPMILL\" run -i /dev/stdin",
        "mkfifo pipe; cat in >pipe & \"$MAPMILL\" run -i pipe; rm pipe",
    ] {
        assert!(place.shell(script).succeeds() == numbers(300_000), "{script}");
        place.assert_holds(&["in"]);
    }
}

#[test]
fn a_table_is_split_only_once_its_header_is_known() {
    let place = Place::new();
    place.write("t.csv", format!("name\n{}", numbers(100)));
    let run = |mapper, options: &[&str]| {
        place.mapmill(&[&["run", "-i", "t.csv", "--map", mapper, "-Dmapred.max.split.size=300"], options].concat())
    };
    assert_eq!(run("sed 1d", &[]).says("t.csv goes whole to one map").succeeds(), numbers(100));
    assert_eq!(run("sed 1d", &["--header"]).succeeds(), numbers(100));
    let unmapped = place.mapmill(&["run", "-i", "t.csv", "--header", "-Dmapred.max.split.size=300"]);
    assert_eq!(unmapped.succeeds(), numbers(100) + "name\n");
    assert_eq!(run("sed -n 1p", &["--header"]).succeeds(), "name\n".repeat(3));
    assert_eq!(run("sed -n 1p", &["--no-header"]).succeeds().lines().count(), 3);
    assert_eq!(run("sed -n 1p", &["--no-header", "--no-split"]).succeeds(), "name\n");

    place.write("big", format!("name\n{}", numbers(500_000)));
    place.mapmill(&["run", "-i", "big", "-o", "packed", "--reducers", "0", "--compress", "bz2"]).succeeds();
    std::fs::rename(place.path("packed/part-00000.bz2"), place.path("t.csv.bz2")).unwrap();
    let packed = place.mapmill(&["run", "-i", "t.csv.bz2", "--map", "sed 1d", "-Dmapred.max.split.size=50000"]);
    assert!(packed.says("goes whole to one map").succeeds() == numbers(500_000));
}

#[test]
fn splits_do_not_depend_on_the_number_of_cores() {
    let place = Place::with_input(numbers(2_500_000));
    let [one, many] =
        ["1", "7"].map(|cores| place.run(&["--map", "wc -l", "--reducers", "0", "--jobs", cores]).succeeds());
    assert_eq!(one, many);
    assert!(one.lines().count() >= 4);
}
