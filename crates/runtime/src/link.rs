//! Messages over a stream of bytes: each is its length, little-endian, and then its postcard encoding.

use std::io::{self, BufReader, Read, Write};

use mapmill_job::{AttemptId, Result, ToMaster};
use mapmill_master::{Event, WorkerId};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::worker::{Site, WorkerThread};

/// What a worker says.
#[derive(Serialize, Deserialize)]
pub(crate) enum FromWorker {
    Report(AttemptId, ToMaster),
    /// It cannot run any attempt, for this reason.
    Unfit(String),
}

impl FromWorker {
    pub fn into_event(self, id: WorkerId) -> Event {
        match self {
            Self::Report(attempt, report) => Event::Report(id, attempt, report),
            Self::Unfit(reason) => Event::WorkerLost(id, reason),
        }
    }
}

pub(crate) fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).expect("messages hold only plain data");
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    frame
}

pub(crate) fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&frame(message))
}

pub(crate) fn receive<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let (mut length, mut body) = ([0; 8], Vec::new());
    stream.read_exact(&mut length)?;
    stream.take(u64::from_le_bytes(length)).read_to_end(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// Runs attempts for a master in another process, until that releases this worker or dies.
pub(crate) fn serve_master(
    site: Result<Site>,
    from_master: impl Read,
    to_master: impl Write + Send + 'static,
) -> Result<()> {
    let (to_master, mut from_master) = (Mutex::new(to_master), BufReader::new(from_master));
    let say = move |message| drop(send(&mut *to_master.lock(), &message));
    let site = site.inspect_err(|error| say(FromWorker::Unfit(error.to_string())))?;
    let worker = WorkerThread::start(site.into(), say)?;
    while receive(&mut from_master).is_ok_and(|message| worker.tell(message)) {}
    Ok(())
}
