//! The recorded results of real Hadoop, in `tests/cases`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::place::Ended;

#[derive(Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub folder: PathBuf,
    pub args: Vec<String>,
    succeeds: bool,
    counters: BTreeMap<String, i64>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
        let read = |folder: PathBuf| {
            let case = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
            Self { folder, ..case }
        };
        let cases: Vec<_> = entries.map(|it| it.unwrap().path()).filter(|path| path.is_dir()).map(read).collect();
        assert!(!cases.is_empty());
        cases
    }

    pub fn name(&self) -> &str {
        self.folder.file_name().unwrap().to_str().unwrap()
    }

    /// A run of this case ended as Hadoop's did, and wrote the same.
    pub fn assert_matches(&self, ended: &Ended, output: &Path) {
        let name = self.name();
        assert_eq!(ended.0.status.success(), self.succeeds, "{name}: {}", ended.stderr());
        if !self.succeeds {
            return assert!(!output.exists(), "{name}");
        }
        let actual: BTreeMap<_, _> = files_in(output).into_iter().map(as_recorded).collect();
        assert_eq!(actual, files_in(&self.folder.join("expected")), "{name}");
        let counters = counters_in(&ended.stderr());
        for (counter, value) in &self.counters {
            assert_eq!(counters.get(counter), Some(value), "{name}: {counter}");
        }
    }
}

/// The bytes of each file under a directory, by its path from there.
pub fn files_in(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(files_in(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// An output file as `expected` holds it. Like some of Hadoop's clients, this reads only the first member of a gzip file.
fn as_recorded((path, bytes): (String, Vec<u8>)) -> (String, Vec<u8>) {
    let mut plain = Vec::new();
    match path.ends_with(".gz") {
        true => drop(flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut plain).unwrap()),
        false => plain = bytes,
    }
    (path + ".txt", plain)
}

pub fn counters_in(log: &str) -> BTreeMap<String, i64> {
    let (mut counters, mut group) = (BTreeMap::new(), "");
    for line in log.rsplit("Counters: ").next().unwrap().lines() {
        match line.strip_prefix("\t\t").and_then(|line| line.rsplit_once('=')) {
            Some((name, value)) => drop(counters.insert(format!("{group}/{name}"), value.parse().unwrap())),
            None => group = line.trim(),
        }
    }
    counters
}
