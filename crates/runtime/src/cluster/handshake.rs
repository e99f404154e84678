//! The start of each connection to a master, in which both ends show that they know the job's secret.
//!
//! The master sends a challenge. The caller answers with its own, its number and a proof over all three, and the master
//! with another proof over the same. Nothing of variable size is read before that.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use mapmill_yarn::{Secret, random_bytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// The number of a client. A worker gives that of its container.
pub(super) const CLIENT: u64 = 0;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A node that is starting many containers at once can be slow.
const WORKER_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn connect(address: &str, caller: u64, secret: &Secret) -> io::Result<TcpStream> {
    let timeout = if caller == CLIENT { TIMEOUT } else { WORKER_TIMEOUT };
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    let mut stream =
        address.to_socket_addrs()?.fold(none, |last, it| last.or_else(|_| TcpStream::connect_timeout(&it, timeout)))?;
    stream.set_nodelay(true).and_then(|()| stream.set_read_timeout(Some(timeout)))?;
    let (mut challenge, mut proof) = ([0; 32], [0; 32]);
    stream.read_exact(&mut challenge)?;
    let answer = [&random_bytes()[..], &caller.to_le_bytes()].concat();
    let transcript = [&challenge[..], &answer].concat();
    stream.write_all(&[&answer[..], &secret.sign("caller", &transcript)].concat())?;
    stream.read_exact(&mut proof)?;
    if !secret.has_signed("master", &transcript, &proof) {
        return Err(io::Error::other("what answered does not know the job's secret"));
    }
    stream.set_read_timeout(None).map(|()| stream)
}

/// Gives the caller's number.
pub(super) async fn accept(stream: &mut tokio::net::TcpStream, secret: &Secret) -> io::Result<u64> {
    let (challenge, mut answer, mut proof) = (random_bytes(), [0; 40], [0; 32]);
    stream.set_nodelay(true)?;
    stream.write_all(&challenge).await?;
    let read = async { stream.read_exact(&mut answer).await.and(stream.read_exact(&mut proof).await) };
    tokio::time::timeout(WORKER_TIMEOUT, read).await??;
    let transcript = [&challenge[..], &answer].concat();
    if !secret.has_signed("caller", &transcript, &proof) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.write_all(&secret.sign("master", &transcript)).await?;
    Ok(u64::from_le_bytes(*answer.last_chunk().expect("it ends with the number")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_caller_with_the_masters_secret_gets_in() {
        let (secret, runtime) = (Secret::generate(), mapmill_rpc::runtime());
        for (callers_secret, expected) in [(secret.clone(), Some(7)), (Secret::generate(), None)] {
            let listener = mapmill_rpc::block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
            let (address, secret) = (listener.local_addr().unwrap().to_string(), secret.clone());
            let master = runtime.spawn(async move { accept(&mut listener.accept().await?.0, &secret).await });
            assert_eq!(connect(&address, 7, &callers_secret).is_ok(), expected.is_some());
            assert_eq!(mapmill_rpc::block_on(master).unwrap().ok(), expected);
        }
    }
}
