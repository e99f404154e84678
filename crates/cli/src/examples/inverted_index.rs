//! Writes each word with the paths of the files that have it.
//!
//! A `Mapper` keeps state for one split, here the path of its file. Values arrive in input order, so those of one file
//! are neighbours, and the reducer needs no set to drop repeats.

use mapmill::{Emitter, Job, Lines, Mapper, Result, Task};

struct Indexer {
    file: String,
}

impl Indexer {
    fn new(task: &Task) -> Result<Self> {
        Ok(Self { file: task.input_file().map(|path| path.display().to_string()).unwrap_or_default() })
    }
}

impl Mapper<str> for Indexer {
    type Key = str;
    type Value = str;

    fn map(&mut self, line: &str, out: &mut Emitter<str, str>) -> Result<()> {
        line.split_whitespace().try_for_each(|word| out.emit(word, &self.file))
    }
}

pub const JOB: Job = Job::new("inverted-index", |_| {
    Ok(mapmill::read(Lines)
        .map_with(Indexer::new)
        .reduce(|word, files, out: &mut Emitter<str, Vec<String>>| {
            let mut distinct = Vec::<String>::new();
            while let Some(file) = files.next_borrowed() {
                if distinct.last().is_none_or(|last| *last != file) {
                    distinct.push(file.into_owned());
                }
            }
            out.emit(word, distinct)
        })
        .write_text())
});
