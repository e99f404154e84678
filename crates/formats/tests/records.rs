//! Each format gives every record exactly once, whatever the split size.

use std::io::Write;

use mapmill_formats::{
    Compressor, InputFormat, Kind, Records, SequenceWriter, SplitReader, SplitRule, codec_by_class, list_inputs,
    split_files,
};
use mapmill_job::{Commands, Dialect, JobSpec, Program, Result};
use mapmill_storage::Local;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const CODECS: &[&str] = &["gz", "deflate", "bz2", "snappy", "lz4", "zst"];

fn spec(settings: &[(&str, &str)]) -> JobSpec {
    let commands =
        Commands { dialect: Dialect::Hadoop, mapper: None, combiner: None, reducer: None, environment: Vec::new() };
    let mut spec = JobSpec::new(Program::Commands(commands));
    settings.iter().for_each(|(name, value)| spec.settings.set(name, value).unwrap());
    spec
}

/// The keys, for `side` 0, or the values of a file.
fn read(
    name: &str,
    bytes: &[u8],
    format: InputFormat,
    mut spec: JobSpec,
    size: u64,
    side: usize,
) -> Result<Vec<String>> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), bytes).unwrap();
    spec.inputs = vec![directory.path().join(name).into()];
    spec.settings.set("fs.local.block.size", &size.to_string())?;
    let files = list_inputs(&Local, &spec, directory.path())?.files;
    let (mut fields, mut records) = (Vec::new(), Records::default());
    for (split, _) in split_files(&Local, &files, &spec, (format, SplitRule::Hadoop), &mut Default::default())? {
        let mut reader = SplitReader::open(&Local, &split, format, &spec.settings)?;
        while reader.read(&mut records)? {
            let text = |span: &[std::ops::Range<usize>; 2]| String::from_utf8_lossy(&records.bytes[span[side].clone()]);
            fields.extend(records.spans.iter().map(|span| text(span).into_owned()));
        }
    }
    Ok(fields)
}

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
        let pack = |member: &Vec<String>| {
            let mut compressor = Compressor::new(codec_by_class(codec).unwrap()).unwrap();
            [std::mem::take(compressor.write(member.concat().as_bytes()).unwrap()), compressor.finish().unwrap()].concat()
        };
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
        let spec = spec(&[
            ("mapred.output.compress", "true"),
            ("mapred.output.compression.codec", codec),
            ("mapred.output.compression.type", unit),
            ("io.seqfile.compress.blocksize", "40"),
        ]);
        let (mut bytes, values) = (Vec::new(), words.iter().map(|word| word.repeat(repeats)).collect::<Vec<_>>());
        let mut writer = SequenceWriter::new([Kind::Text; 2], &spec.settings, &mut bytes).unwrap();
        values.iter().for_each(|value| writer.write(b"key", value.as_bytes(), &mut bytes).unwrap());
        writer.flush(&mut bytes).unwrap();
        let read = |bytes: &[u8]| read("in", bytes, InputFormat::Sequence, spec.clone(), (bytes.len() / pieces) as u64 + 1, 1);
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
