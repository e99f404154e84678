//! The recorded results of real Hadoop, in `tests/cases`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::place::Place;

#[derive(Deserialize)]
struct Case {
    args: Vec<String>,
    succeeds: bool,
    counters: BTreeMap<String, i64>,
}

/// The bytes of each file under a directory, by its path from there.
fn files_in(root: &Path) -> BTreeMap<String, Vec<u8>> {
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

fn check(folder: &Path, extra: &[&str]) {
    let (place, name) = (Place::new(), folder.display());
    files_in(folder).iter().for_each(|(path, bytes)| place.write(path, bytes));
    let case: Case = serde_json::from_str(&place.read("case.json")).unwrap();
    let arguments: Vec<_> = ["streaming"].into_iter().chain(case.args.iter().map(String::as_str)).collect();
    let ended = place.mapmill(&[&arguments, extra].concat());
    assert_eq!(ended.0.status.success(), case.succeeds, "{name}: {}", ended.stderr());
    if !case.succeeds {
        return assert!(!place.path("out").exists(), "{name}");
    }
    let actual = files_in(&place.path("out")).into_iter().map(|(path, bytes)| (path + ".txt", bytes));
    assert_eq!(actual.collect::<BTreeMap<_, _>>(), files_in(&place.path("expected")), "{name}");
    let counters = counters_in(&ended.stderr());
    for (counter, value) in &case.counters {
        assert_eq!(counters.get(counter), Some(value), "{name}: {counter}");
    }
}

#[test]
fn every_case_matches_hadoop_in_every_mode() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for extra in [&[][..], &["-Dmapmill.memory=4K"], &["-Dmapmill.worker.processes=true"]] {
        folders.iter().for_each(|folder| check(folder, extra));
    }
}
