//! Makes files, and reads them split by split.

use mapmill_formats::{
    Compressor, InputFormat, Kind, Records, SequenceWriter, SplitReader, SplitRule, codec_by_class, list_inputs,
    split_files,
};
use mapmill_job::{Commands, Dialect, JobSpec, Program, Result};
use mapmill_storage::Local;

pub const CODECS: &[&str] = &["gz", "deflate", "bz2", "snappy", "lz4", "zst"];

pub fn spec(settings: &[(&str, &str)]) -> JobSpec {
    let commands =
        Commands { dialect: Dialect::Hadoop, mapper: None, combiner: None, reducer: None, environment: Vec::new() };
    let mut spec = JobSpec::new(Program::Commands(commands));
    settings.iter().for_each(|(name, value)| spec.settings.set(name, value).unwrap());
    spec
}

/// The keys, for `side` 0, or the values of a file.
pub fn read(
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
    let files = list_inputs(&Local, &spec.inputs, &spec, &directory.path().join("spool"))?.files;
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

pub fn pack(bytes: &[u8], codec: &str) -> Vec<u8> {
    let (mut compressor, mut packed) = (Compressor::new(codec_by_class(codec).unwrap(), None), Vec::new());
    compressor.write(bytes, &mut packed).and_then(|()| compressor.finish(&mut packed)).unwrap();
    packed
}

pub fn sequence_file(values: &[String], codec: &str, unit: &str) -> Vec<u8> {
    let spec = spec(&[
        ("mapred.output.compress", "true"),
        ("mapred.output.compression.codec", codec),
        ("mapred.output.compression.type", unit),
        ("io.seqfile.compress.blocksize", "40"),
    ]);
    let mut bytes = Vec::new();
    let mut writer = SequenceWriter::new([Kind::Text; 2], &spec.settings, &mut bytes).unwrap();
    values.iter().for_each(|value| writer.write(b"key", value.as_bytes(), &mut bytes).unwrap());
    writer.flush(&mut bytes).map(|()| bytes).unwrap()
}
