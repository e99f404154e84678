//! Lines that go beside a job's main output, into a subdirectory for each name.

use std::sync::Arc;

use mapmill_engine::InOrder;
use mapmill_job::{TaskKind, properties};
use mapmill_runtime::PartFile;
use parking_lot::Mutex;
use serde::Serialize;

use crate::encoding::TextLine;
use crate::{JobError, JobResult, Task};

const BUFFER_BYTES: usize = 64 << 10;

/// An attempt's file for each name, once it has a line.
#[derive(Default)]
pub(crate) struct NamedFiles(Vec<(String, Mutex<Option<PartFile>>)>);

impl NamedFiles {
    pub fn new(names: &[String]) -> Arc<Self> {
        Arc::new(Self(names.iter().map(|name| (name.clone(), Mutex::default())).collect()))
    }

    fn write(&self, task: &mapmill_runtime::Task, index: usize, lines: &[u8]) -> JobResult<()> {
        let ((name, file), id) = (&self.0[index], task.attempt.task);
        match &mut *file.lock() {
            Some(file) => file.write(lines),
            none => {
                // A map and a reduce can have the same number.
                let path = format!("{name}/part-{}-{:05}", if id.kind == TaskKind::Map { 'm' } else { 'r' }, id.index);
                none.insert(task.create_part_file(&path, task.codec()?)?).write(lines)
            }
        }
    }

    pub fn close(&self) -> JobResult<()> {
        self.0.iter().filter_map(|(_, file)| file.lock().take()).try_for_each(PartFile::close)
    }
}

/// The lines that a mapper, or the reducer of a range, has yet to write to those files.
#[derive(Default)]
pub(crate) struct NamedLines {
    pub order: InOrder,
    separator: Option<String>,
    lines: Vec<Vec<u8>>,
}

impl NamedLines {
    pub fn write(&mut self, task: &Task, name: &str, record: &impl Serialize) -> JobResult<()> {
        let undeclared = || JobError::User(format!("the output `{name}` was not given to `named_outputs`"));
        let index = task.named_files.0.iter().position(|(known, _)| known == name).ok_or_else(undeclared)?;
        let separator =
            self.separator.get_or_insert_with(|| task.inner.job.spec.settings.get(&properties::OUTPUT_SEPARATOR));
        self.lines.resize_with(task.named_files.0.len(), Vec::new);
        TextLine::new(&mut self.lines[index], separator.as_bytes()).add(record)?;
        self.lines[index].push(b'\n');
        if self.lines[index].len() >= BUFFER_BYTES { self.pass_on(task, index) } else { Ok(()) }
    }

    pub fn flush(mut self, task: &Task) -> JobResult<()> {
        (0..self.lines.len())
            .try_for_each(|index| if self.lines[index].is_empty() { Ok(()) } else { self.pass_on(task, index) })
    }

    fn pass_on(&mut self, task: &Task, index: usize) -> JobResult<()> {
        let (task, lines) = (task.clone(), std::mem::take(&mut self.lines[index]));
        self.order.run(lines.len(), move || task.named_files.write(&task.inner, index, &lines))
    }
}
