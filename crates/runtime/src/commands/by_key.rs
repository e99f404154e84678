//! `--split-by-key`: each line of output goes to a subdirectory named for its key.
//!
//! Lines can come in any order, and a task can have more keys than open files. So they are gathered in memory, and what
//! does not fit in one scratch file, until each key's part can be written in one go.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use mapmill_job::{Dialect, Error, IoContext, MAX_RECORD_BYTES, Result, properties};
use mapmill_streaming::{Feed, KeySplitter};

use crate::Task;

/// As many as a directory on HDFS holds by default.
const MOST_KEYS: usize = 1 << 20;
const LONGEST_NAME: usize = 255;

pub(super) struct ByKey<'a> {
    task: &'a Task,
    keys: KeySplitter,
    lines: BTreeMap<Vec<u8>, Lines>,
    held_bytes: usize,
    spill: File,
    spilled_bytes: u64,
}

#[derive(Default)]
struct Lines {
    /// Offsets and sizes in the scratch file.
    spilled: Vec<(u64, usize)>,
    held: Vec<u8>,
}

impl<'a> ByKey<'a> {
    pub fn write(task: &'a Task, produce: impl FnOnce(Feed<'_>) -> Result<()>) -> Result<()> {
        let (settings, scratch) = (&task.job.spec.settings, &task.job.here.scratch);
        let keys = KeySplitter::new(&settings.get(&properties::MAP_OUTPUT_SEPARATOR), 1, Dialect::Native)?;
        let spill = tempfile::tempfile_in(scratch).at("create a spill file in", scratch)?;
        let (mut by_key, mut unfinished) =
            (Self { task, keys, lines: BTreeMap::new(), held_bytes: 0, spill, spilled_bytes: 0 }, Vec::new());
        produce(&mut |bytes| {
            let (ended, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1));
            if !ended.is_empty() {
                unfinished.extend_from_slice(ended);
                by_key.take(&unfinished)?;
                unfinished.clear();
            }
            unfinished.extend_from_slice(rest);
            if unfinished.len() > MAX_RECORD_BYTES { Err(Error::RecordTooLarge) } else { Ok(()) }
        })?;
        by_key.take(&unfinished)?;
        by_key.write_parts()
    }

    fn take(&mut self, lines: &[u8]) -> Result<()> {
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let key = self.keys.key_of(line.strip_suffix(b"\n").unwrap_or(line));
            match self.lines.get_mut(key) {
                Some(lines) => lines.held.extend_from_slice(line),
                None => drop(self.lines.insert(key.into(), Lines { spilled: Vec::new(), held: line.into() })),
            }
        }
        if self.lines.len() > MOST_KEYS {
            return Err(Error::Output(format!("--split-by-key would make more than {MOST_KEYS} directories")));
        }
        self.held_bytes += lines.len();
        let here = &self.task.job.here;
        if self.held_bytes
            > (here.memory as usize / 16 / here.cores as usize).clamp(64 * self.lines.len(), 64 * MOST_KEYS)
        {
            for lines in self.lines.values_mut().filter(|lines| !lines.held.is_empty()) {
                let held = std::mem::take(&mut lines.held);
                self.spill.write_all_at(&held, self.spilled_bytes).at("write a spill file in", &here.scratch)?;
                lines.spilled.push((self.spilled_bytes, held.len()));
                self.spilled_bytes += held.len() as u64;
            }
            self.held_bytes = 0;
        }
        Ok(())
    }

    fn write_parts(self) -> Result<()> {
        // On HDFS, each file is mostly a wait for the NameNode.
        mapmill_job::overlap(&Vec::from_iter(&self.lines), |(key, lines)| {
            let mut buffer = Vec::new();
            let name = format!("{}/{}", directory_name(key)?, self.task.attempt.task.part_name());
            self.task.write_file(&name, self.task.codec()?, |part| {
                for &(offset, size) in &lines.spilled {
                    buffer.resize(size, 0);
                    self.spill.read_exact_at(&mut buffer, offset).cannot(|| "read a spill file".into())?;
                    part(&buffer)?;
                }
                part(&lines.held).and_then(|()| self.task.reporter.alive())
            })
        })
        .map(drop)
    }
}

/// Escapes as a URL does whatever could lead elsewhere, hide the directory from the next job, or not be allowed on HDFS.
/// No two keys get one name.
fn directory_name(key: &[u8]) -> Result<String> {
    let (mut name, escape) =
        (String::new(), |bytes: &[u8]| bytes.iter().map(|it| format!("%{it:02X}")).collect::<String>());
    for chunk in key.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() || "/%:\\".contains(character) || (name.is_empty() && "._".contains(character))
            {
                true => name += &escape(character.to_string().as_bytes()),
                false => name.push(character),
            }
        }
        name += &escape(chunk.invalid());
    }
    match name.len() {
        0 => Ok("%".into()),
        1..=LONGEST_NAME => Ok(name),
        _ => Err(Error::Output(format!(
            "the key that starts `{}` is too long to name a directory",
            key[..60].escape_ascii()
        ))),
    }
}
