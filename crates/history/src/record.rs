//! The stored form of a job: one JSON record on each line, after one that gives the version.
//!
//! Every later release must read what this one writes. So a field may be added, with a default, but none may change its
//! name or meaning. Times are milliseconds since 1970.
#![expect(missing_docs, reason = "docs/history.md describes the format")]

use std::collections::BTreeMap;
use std::fmt;

use mapmill_job::{AttemptId, TaskId, TaskKind};
use serde::{Deserialize, Serialize};

use crate::Counts;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    MapmillHistory(u32),
    Submitted(Box<Submitted>),
    Master(Master),
    Started(Started),
    Ended(Ended),
    Notice(Notice),
    Finished(Finished),
    /// Only the latest counts, so it is kept beside the log and replaced.
    Live(Live),
}

impl Record {
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("records hold only plain data");
        line.push(b'\n');
        line
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Submitted {
    pub at: u64,
    pub id: String,
    pub name: String,
    pub user: String,
    pub queue: String,
    pub on_yarn: bool,
    pub is_uber: bool,
    pub interface: Interface,
    pub maps: u32,
    pub reduces: u32,
    /// On one machine, what the job may use.
    pub cores: u32,
    pub memory: u64,
    /// What the user asked for, as labels and text: commands, parameters and paths.
    pub facts: Vec<(String, String)>,
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interface {
    #[default]
    Run,
    Streaming,
    Rust,
}

/// A master has started. Attempts that an earlier one was running are gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Master {
    pub at: u64,
    /// From 1.
    pub number: u32,
    pub host: String,
    /// On YARN, its container and the ports of its NodeManager.
    pub container: String,
    pub node_port: u16,
    pub node_web_port: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Started {
    pub at: u64,
    #[serde(with = "short_name")]
    pub attempt: AttemptId,
    pub host: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
    /// On YARN, the number of its container.
    pub worker: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub bytes: u64,
    /// Why its file could not be split, if it could not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsplit: Option<Unsplit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsplit {
    Compressed,
    MayHaveHeader,
    ByRequest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ended {
    pub at: u64,
    #[serde(with = "short_name")]
    pub attempt: AttemptId,
    pub state: State,
    /// Why it failed or was killed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    pub work: Work,
}

/// What an attempt has done, so far or in all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub progress: f64,
    pub counters: Counts,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log: String,
    /// Each with about how many records it has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub heavy_keys: Vec<(String, u64)>,
    /// The milliseconds of each phase: of mapping, or of copying, sorting and reducing.
    pub phases: Vec<u64>,
    /// How much of that went to the user's code, if that can be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program_millis: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub at: u64,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub at: u64,
    pub state: State,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failure: String,
    pub totals: Totals,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Of maps, and of reduces.
    pub progress: [f64; 2],
    pub counters: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Live {
    pub at: u64,
    pub totals: Totals,
    pub attempts: Vec<LiveAttempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LiveAttempt {
    #[serde(with = "short_name")]
    pub attempt: AttemptId,
    pub work: Work,
}

/// Of a job, a task or an attempt. Only a task can be waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Waiting,
    Running,
    Succeeded,
    Failed,
    Killed,
}

impl State {
    pub const ALL: [Self; 5] = [Self::Waiting, Self::Running, Self::Succeeded, Self::Failed, Self::Killed];

    pub fn name(self) -> &'static str {
        ["waiting", "running", "succeeded", "failed", "killed"][self as usize]
    }

    /// As Hadoop writes it.
    pub(crate) fn in_capitals(self) -> &'static str {
        ["SCHEDULED", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"][self as usize]
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The task, and the number of the attempt if there is one, that an id of any length ends with.
pub fn task_in(id: &str) -> Option<(TaskId, Option<u32>)> {
    let mut words = id.split('_').skip_while(|word| !["m", "r"].contains(word));
    let kind = if words.next()? == "m" { TaskKind::Map } else { TaskKind::Reduce };
    let task = TaskId { kind, index: words.next()?.parse().ok()? };
    Some((task, words.next().map(str::parse).transpose().ok()?))
}

/// The end of an attempt's name, such as `m_000003_0`.
pub fn short(AttemptId { task, number }: AttemptId) -> String {
    format!("{}_{:06}_{number}", if task.kind == TaskKind::Map { 'm' } else { 'r' }, task.index)
}

mod short_name {
    use mapmill_job::AttemptId;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(attempt: &AttemptId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&super::short(*attempt))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AttemptId, D::Error> {
        match super::task_in(<&str>::deserialize(deserializer)?) {
            Some((task, Some(number))) => Ok(AttemptId { task, number }),
            _ => Err(serde::de::Error::custom("it is not an attempt's name")),
        }
    }
}
