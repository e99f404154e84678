//! Each format gives every record exactly once, whatever the split size.

use std::io::Write;

use mapmill_formats::InputFormat;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use self::files::{CODECS, pack, read, sequence_file, spec};

#[path = "common/files.rs"]
mod files;

fn words(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = Vec<String>> {
    vec(vec(select(pieces), 0..6).prop_map(|pieces| pieces.concat()), 1..most)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn delimited_text(words in words(&["a", "b", "\n"], 20), delimiter in select(&["a", "ab", "aa", "aba", "\n\n"][..]), size in 1..30u64) {
        let (text, spec) = (words.concat(), spec(&[("textinputformat.record.delimiter", delimiter)]));
        let expected: Vec<_> = text.split_terminator(delimiter).collect();
        prop_assert_eq!(read("in", text.as_bytes(), InputFormat::Text, spec, size, 1).unwrap(), expected);
    }

    #[test]
    fn xml(words in words(&["a", "<", "<r", "\n", "</"], 20), size in 1..60u64) {
        let expected: Vec<_> = words.iter().map(|word| format!("<r>{word} </r>")).collect();
        let spec = spec(&[("stream.recordreader.begin", "<r>"), ("stream.recordreader.end", "</r>")]);
        prop_assert_eq!(read("in", expected.join("x\n").as_bytes(), InputFormat::Xml, spec, size, 0).unwrap(), expected);
    }

    #[test]
    fn n_lines(words in words(&["a", "é"], 20), count in 1..5u32, end in select(&["\n", "\r\n", "\r"][..])) {
        let spec = spec(&[("mapreduce.input.lineinputformat.linespermap", &count.to_string())]);
        prop_assert_eq!(read("in", (words.join(end) + end).as_bytes(), InputFormat::NLine, spec, 9, 1).unwrap(), words);
    }

    #[test]
    fn joined_members(members in vec(words(&["a", "bc", "\n"], 20), 1..6), codec in select(CODECS), size in 1..200u64) {
        let pack = |member: &Vec<String>| pack(member.concat().as_bytes(), codec);
        let (bytes, text) = (members.iter().flat_map(pack).collect::<Vec<_>>(), members.concat().concat());
        let actual = read(&format!("in.{codec}"), &bytes, InputFormat::Text, spec(&[]), size, 1);
        prop_assert_eq!(actual.unwrap(), text.lines().collect::<Vec<_>>());
    }

    #[test]
    fn sequence_files_whole_or_cut(
        words in words(&["a", "é", "\n"], 60),
        (codec, unit) in (select(CODECS), select(&["NONE", "RECORD", "BLOCK"][..])),
        (repeats, pieces) in (select(&[1, 2000][..]), 1..40usize),
    ) {
        let values: Vec<_> = words.iter().map(|word| word.repeat(repeats)).collect();
        let bytes = sequence_file(&values, codec, unit);
        let read = |bytes: &[u8]| read("in", bytes, InputFormat::Sequence, spec(&[]), (bytes.len() / pieces) as u64 + 1, 1);
        prop_assert!(read(&bytes).unwrap() == values);
        prop_assert!(read(&bytes[..bytes.len() - 1]).is_err());
    }
}

#[test]
fn bzip2_is_split_between_its_blocks_and_damage_is_never_passed_over() {
    let lines: Vec<_> = (0..60_000u64).map(|number| (number * 2_654_435_761 % 1_000_003).to_string()).collect();
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(lines.join("\r\n").as_bytes()).unwrap();
    let bytes = encoder.finish().unwrap();
    for size in [3000, 20_001, 70_000] {
        let read = |bytes: &[u8]| read("in.bz2", bytes, InputFormat::Text, spec(&[]), size, 1);
        assert!(read(&bytes).unwrap() == lines);
        assert!(read(&bytes[..bytes.len() - 5]).is_err());
        assert!(read(&[&bytes[..30_000], &vec![0; 60_000], &bytes[90_000..]].concat()).is_err());
    }
}
