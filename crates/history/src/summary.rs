//! A job in one line. That is also the name of its file, so that listing a history opens nothing.

use mapmill_job::JobId;
use percent_encoding::percent_decode_str;

use crate::record::{State, Submitted};
use crate::words::shortened;

const ENDING: &str = ".mapmill-job";
const LONGEST_NAME: usize = 255;

/// What a list shows of a job. Long text is cut.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs)]
pub struct Summary {
    pub id: JobId,
    pub state: State,
    pub submitted: u64,
    pub finished: Option<u64>,
    pub maps: u32,
    pub reduces: u32,
    pub user: String,
    /// Empty for a job on one machine.
    pub queue: String,
    pub name: String,
}

impl Summary {
    /// For a job that has not ended.
    pub fn of(id: JobId, head: &Submitted) -> Self {
        let Submitted { at, maps, reduces, user, queue, name, .. } = head.clone();
        Self { id, state: State::Running, submitted: at, finished: None, maps, reduces, user, queue, name }
    }

    /// How long it took, or has taken so far.
    pub fn millis(&self) -> Option<u64> {
        self.finished.or((self.state == State::Running).then(crate::now)).map(|end| end.saturating_sub(self.submitted))
    }

    /// Whether each word of a search is in its id, name, user, queue or state.
    pub fn matches(&self, search: &str) -> bool {
        let text = || format!("{} {} {} {} {}", self.id, self.name, self.user, self.queue, self.state).to_lowercase();
        search.split_whitespace().all(|word| text().contains(&word.to_lowercase()))
    }

    pub(crate) fn file_name(&self) -> String {
        let Self { id, state, submitted, finished, maps, reduces, user, queue, name } = self;
        let (finished, user, queue) = (finished.unwrap_or(0), escaped(user, 32), escaped(queue, 32));
        let start = format!("{id},{state},{submitted},{finished},{maps},{reduces},{user},{queue},");
        format!("{start}{}{ENDING}", escaped(name, LONGEST_NAME - start.len() - ENDING.len()))
    }

    /// Gives `None` for any name that mapmill would not write.
    pub(crate) fn from_file_name(name: &str) -> Option<Self> {
        let fields: Vec<_> = name.strip_suffix(ENDING)?.split(',').collect();
        let [id, state, submitted, finished, maps, reduces, user, queue, name] = fields[..] else { return None };
        let text = |field| percent_decode_str(field).decode_utf8_lossy().into_owned();
        Some(Self {
            id: JobId::parse(id)?,
            state: State::ALL.into_iter().find(|it| it.name() == state)?,
            submitted: submitted.parse().ok()?,
            finished: Some(finished.parse().ok()?).filter(|&time| time > 0),
            maps: maps.parse().ok()?,
            reduces: reduces.parse().ok()?,
            user: text(user),
            queue: text(queue),
            name: text(name),
        })
    }
}

/// In at most so many bytes, of which none is special here, on HDFS or to a terminal.
fn escaped(text: &str, most: usize) -> String {
    let escape = |character: char| match character.is_control() || "/\\:,%".contains(character) {
        true => character.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        false => character.to_string(),
    };
    let mut tries = (0..=most).rev().map(|bytes| shortened(text, bytes).chars().map(escape).collect::<String>());
    tries.find(|name| name.len() <= most).unwrap_or_default()
}
