//! Kills a job from another process.
//!
//! While it follows a job, its client listens on a socket that is named for it. The name is abstract, so nothing is left
//! behind, and each end checks that the other is the same user.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use anyhow::{Result, ensure};
use mapmill::{JobId, RunningJob};

fn address(job: JobId) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("mapmill-{}-{job}", rustix::process::geteuid().as_raw()))
}

fn is_same_user(stream: &UnixStream) -> bool {
    rustix::net::sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

/// Lets other processes kill a job. A job runs without that if it must.
pub struct Killable {
    listener: Option<UnixListener>,
    /// They wait until this is dropped.
    callers: Vec<UnixStream>,
}

impl Killable {
    pub fn new(job: &RunningJob) -> Self {
        let listener = address(job.id()).and_then(|address| UnixListener::bind_addr(&address));
        Self { listener: listener.ok().filter(|it| it.set_nonblocking(true).is_ok()), callers: Vec::new() }
    }

    /// Kills the job if anyone has asked.
    pub fn serve(&mut self, job: &RunningJob) {
        if let Some((caller, _)) =
            self.listener.as_ref().and_then(|it| it.accept().ok()).filter(|it| is_same_user(&it.0))
        {
            job.kill();
            self.callers.push(caller);
        }
    }
}

pub fn kill(id: &str) -> Result<()> {
    let job = super::job_in(id)?;
    match UnixStream::connect_addr(&address(job)?).ok().filter(is_same_user) {
        Some(mut client) => drop(client.read(&mut [0])),
        None => ensure!(mapmill_runtime::kill_on_cluster(job)?, "there is no running job {job}"),
    }
    println!("Killed job {job}");
    Ok(())
}
