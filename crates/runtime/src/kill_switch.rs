//! Kills a job from another process.
//!
//! For as long as a job lives, its submitter listens on a socket that is named for it, and each end checks that the
//! other is the same user.

use std::io::Read;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc::Sender;
use std::{io, thread};

use mapmill_job::{JobId, Result};
use mapmill_master::Event;

fn address(job: JobId) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("mapmill-{}-{job}", rustix::process::geteuid().as_raw()))
}

fn is_same_user(stream: &UnixStream) -> bool {
    rustix::net::sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

/// Those who have asked for a kill wait until this is dropped.
pub(crate) struct KillSwitch(UnixListener);

impl KillSwitch {
    pub fn new(job: JobId, to_master: Sender<Event>) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&address(job)?)?;
        let switch = Self(listener.try_clone()?);
        let serve = move || {
            let callers = listener.incoming().map_while(Result::ok).filter(is_same_user);
            drop(Vec::from_iter(callers.inspect(|_| drop(to_master.send(Event::Kill)))));
        };
        thread::Builder::new().name("mapmill kill".into()).spawn(serve).map(|_| switch)
    }
}

impl Drop for KillSwitch {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Both);
    }
}

/// Kills a job of this user's, on this machine or on the site's cluster. Says whether it was running.
pub fn kill(job: JobId) -> Result<bool> {
    match address(job).and_then(|address| UnixStream::connect_addr(&address)).ok().filter(is_same_user) {
        Some(mut submitter) => {
            let _ = submitter.read(&mut [0]);
            Ok(true)
        }
        None => crate::cluster::kill(job),
    }
}
