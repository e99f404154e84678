//! Kills a job from another process.
//!
//! For as long as a job lives, its submitter listens on a socket that is named for it, and each end checks that the
//! other is the same user.

use std::io::Read;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::{io, thread};

use mapmill_job::{JobId, Result};
use mapmill_master::Event;
use mapmill_platform::{is_same_user, private_socket};

/// Those who have asked for a kill wait until this is dropped.
pub(crate) struct KillSwitch(Option<Arc<SocketAddr>>);

impl KillSwitch {
    pub fn new(job: JobId, to_master: Sender<Event>) -> io::Result<Self> {
        let address = Arc::new(private_socket(&job.to_string())?);
        let (listener, switch) = (UnixListener::bind_addr(&address)?, Arc::downgrade(&address));
        let serve = move || {
            let callers = listener.incoming().map_while(Result::ok).take_while(|_| switch.strong_count() > 0);
            drop(Vec::from_iter(callers.filter(is_same_user).inspect(|_| drop(to_master.send(Event::Kill)))));
        };
        thread::Builder::new().name("mapmill kill".into()).spawn(serve).map(|_| Self(Some(address)))
    }
}

impl Drop for KillSwitch {
    /// A call of its own wakes the thread, which then finds the switch gone.
    fn drop(&mut self) {
        if let Some(address) = self.0.take().map(Arc::unwrap_or_clone) {
            let _ = (UnixStream::connect_addr(&address), address.as_pathname().map(std::fs::remove_file));
        }
    }
}

/// Kills a job of this user's, on this machine or on the site's cluster. Says whether it was running.
pub fn kill(job: JobId) -> Result<bool> {
    match private_socket(&job.to_string())
        .and_then(|address| UnixStream::connect_addr(&address))
        .ok()
        .filter(is_same_user)
    {
        Some(mut submitter) => {
            let _ = submitter.read(&mut [0]);
            Ok(true)
        }
        None => crate::cluster::kill(job),
    }
}
