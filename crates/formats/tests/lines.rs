//! Every line is read exactly once, whatever the split size and however lines end.

use std::path::Path;

use mapmill_formats::{InputFormat, LineBuffer, SplitRule, TextSplitReader, list_inputs, split_files};
use mapmill_job::{Commands, Dialect, FileSplit, Header, JobSpec, LineEnds, Program, Result};
use mapmill_storage::Local;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn text() -> impl Strategy<Value = String> {
    vec(prop::sample::select(vec!["a", "bc", "\n", "\r", "\r\n", "é"]), 0..40).prop_map(|pieces| pieces.concat())
}

fn model(text: &str, line_ends: LineEnds) -> String {
    let text = if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    match line_ends {
        LineEnds::Lf => text,
        LineEnds::LfOrCrLf => text.replace("\r\n", "\n"),
        LineEnds::Any => text.replace("\r\n", "\n").replace('\r', "\n"),
    }
}

fn splits(path: &Path, dialect: Dialect, header: Header, size: u64) -> Vec<FileSplit> {
    let commands = Commands { dialect, mapper: None, combiner: None, reducer: None, environment: Vec::new() };
    let mut spec = JobSpec { inputs: vec![path.into()], header, ..JobSpec::new(Program::Commands(commands)) };
    for name in ["fs.local.block.size", "mapreduce.input.fileinputformat.split.maxsize"] {
        spec.settings.set(name, &size.to_string()).unwrap();
    }
    let rule = if dialect == Dialect::Hadoop { SplitRule::Hadoop } else { SplitRule::ByInputSize };
    let files = list_inputs(&Local, &spec.inputs, &spec, &path.with_file_name("spool")).unwrap().files;
    split_files(&Local, &files, &spec, (InputFormat::Text, rule), &mut Default::default())
        .unwrap()
        .into_iter()
        .map(|(split, _)| split)
        .collect()
}

fn read(split: &FileSplit) -> Result<String> {
    let (mut reader, mut text) = (TextSplitReader::open(&Local, split)?, Vec::new());
    while let Some(lines) = reader.next_lines()? {
        text.extend_from_slice(lines);
    }
    Ok(String::from_utf8(text).unwrap())
}

fn file_of(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn splits_together_give_the_file(text in text(), size in 1..50u64, is_hadoop: bool, has_mark: bool) {
        let file = file_of(if has_mark { format!("\u{feff}{text}") } else { text.clone() });
        let dialect = if is_hadoop { Dialect::Hadoop } else { Dialect::Native };
        let actual: Result<String> = splits(file.path(), dialect, Header::Absent, size).iter().map(read).collect();
        let line_ends = if is_hadoop || !text.contains('\n') { LineEnds::Any } else { LineEnds::LfOrCrLf };
        prop_assert_eq!(actual.unwrap(), model(&text, line_ends));
    }

    #[test]
    fn each_split_starts_with_the_header(text in text(), size in 1..50u64) {
        let file = file_of(format!("\u{feff}head\r\n{text}"));
        let bodies = splits(file.path(), Dialect::Native, Header::Present, size).into_iter();
        let bodies = bodies.map(|split| read(&split).unwrap().strip_prefix("head\n").map(str::to_owned));
        prop_assert_eq!(bodies.collect::<Option<String>>(), Some(model(&text, LineEnds::LfOrCrLf)));
    }

    #[test]
    fn utf16_gives_the_lines_of_utf8(text in text(), is_big_endian: bool) {
        let units = format!("\u{feff}{text}").encode_utf16().collect::<Vec<_>>().into_iter();
        let to_bytes = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
        let file = file_of(units.flat_map(to_bytes).collect::<Vec<_>>());
        let actual: Result<String> = splits(file.path(), Dialect::Hadoop, Header::Absent, 5).iter().map(read).collect();
        prop_assert_eq!(actual.unwrap(), model(&text, LineEnds::Any));
    }

    #[test]
    fn lines_do_not_depend_on_where_reads_end(
        text in text(),
        step in 1..6usize,
        line_ends in prop::sample::select(vec![LineEnds::Lf, LineEnds::LfOrCrLf, LineEnds::Any]),
    ) {
        let (mut buffer, mut actual) = (LineBuffer::new(line_ends), Vec::new());
        for piece in text.as_bytes().chunks(step).chain([&[][..]]) {
            buffer.space().unwrap()[..piece.len()].copy_from_slice(piece);
            actual.extend_from_slice(buffer.lines(piece.len()));
        }
        prop_assert_eq!(String::from_utf8(actual).unwrap(), model(&text, line_ends));
    }
}

#[test]
fn lines_longer_than_the_buffer_stay_whole() {
    let text = format!("a\n{}\nb\n{}", "x".repeat(700_000), "y".repeat(1 << 20));
    let file = file_of(&text);
    let actual: Result<String> =
        splits(file.path(), Dialect::Native, Header::Absent, 300_000).iter().map(read).collect();
    assert!(actual.unwrap() == text + "\n");
}

#[test]
fn hadoop_lets_the_last_split_be_a_tenth_larger() {
    let lengths = |bytes| {
        let splits = splits(file_of(vec![b'\n'; bytes]).path(), Dialect::Hadoop, Header::Absent, 100);
        splits.iter().map(|split| split.length).collect::<Vec<_>>()
    };
    assert_eq!([lengths(0), lengths(210), lengths(211)], [vec![0], vec![100, 110], vec![100, 100, 11]]);
}

#[test]
fn a_file_may_grow_after_submission_but_not_change() {
    let file = file_of("one\ntwo\n");
    let split = splits(file.path(), Dialect::Native, Header::Absent, 100).remove(0);
    std::fs::write(&file, "one\ntwo\nthree\n").unwrap();
    assert_eq!(read(&split).unwrap(), "one\ntwo\n");
    for rewritten in ["one\n", "another\nand longer\n"] {
        std::fs::write(&file, rewritten).unwrap();
        assert!(read(&split).unwrap_err().to_string().contains("changed after the job was submitted"));
    }
}
