//! What an attempt leaves for the job's history.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Progress;

const HEAD_BYTES: usize = 16 << 10;
const TAIL_BYTES: usize = 48 << 10;

/// What a worker says of an attempt just before it ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    /// How far it came.
    pub last: Progress,
    /// The start and the end of its commands' standard error.
    pub log: String,
    /// The time of each phase that it began.
    pub phases: Vec<Duration>,
    /// How much of that went to the user's code, if that can be told.
    pub program_time: Option<Duration>,
}

/// The two ends of a stream of any length.
#[derive(Debug, Default)]
pub(crate) struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Excerpt {
    pub fn add(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        self.dropped += self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES)).len();
    }

    pub fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes are left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
