//! Lines that go beside a job's main output, into a subdirectory for each name.

use mapmill_job::{TaskKind, properties};
use mapmill_runtime::PartFile;
use serde::Serialize;

use crate::encoding::TextLine;
use crate::{JobError, JobResult, Task};

const BUFFER_BYTES: usize = 64 << 10;

/// The files that one mapper or reducer has begun.
#[derive(Default)]
pub(crate) struct NamedOutputs(Vec<Open>);

struct Open {
    name: String,
    file: PartFile,
    separator: String,
    lines: Vec<u8>,
}

impl NamedOutputs {
    pub fn write(&mut self, task: &Task, name: &str, record: &impl Serialize) -> JobResult<()> {
        let open = match self.0.iter().position(|open| open.name == name) {
            Some(index) => &mut self.0[index],
            None => self.0.push_mut(Open::new(task, name)?),
        };
        TextLine::new(&mut open.lines, open.separator.as_bytes()).add(record)?;
        open.lines.push(b'\n');
        if open.lines.len() >= BUFFER_BYTES {
            open.file.write(&open.lines)?;
            open.lines.clear();
        }
        Ok(())
    }

    pub fn close(self) -> JobResult<()> {
        self.0.into_iter().try_for_each(|mut open| open.file.write(&open.lines).and_then(|()| open.file.close()))
    }
}

impl Open {
    fn new(task: &Task, name: &str) -> JobResult<Self> {
        let undeclared = || JobError::User(format!("the output `{name}` was not given to `named_outputs`"));
        let name = task.named_outputs.iter().find(|known| *known == name).ok_or_else(undeclared)?.clone();
        let (task, id) = (&task.inner, task.attempt().task);
        // A map and a reduce can have the same number.
        let path = format!("{name}/part-{}-{:05}", if id.kind == TaskKind::Map { 'm' } else { 'r' }, id.index);
        let separator = task.job.spec.settings.get(&properties::OUTPUT_SEPARATOR);
        Ok(Self { name, file: task.create_part_file(&path, task.codec()?)?, separator, lines: Vec::new() })
    }
}
