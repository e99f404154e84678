//! The protocol of Hadoop's `ShuffleHandler`, which sends any range of a file that its index names.

use std::io::{self, Read, Take};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use mapmill_job::{Error, JobId};
use sha1::Sha1;
use ureq::Agent;

use crate::Secret;

pub(crate) const SERVICE: &str = "mapreduce_shuffle";

/// As Hadoop's `mapreduce.reduce.shuffle.read.timeout`.
const SILENCE: Duration = Duration::from_secs(180);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) fn missing_service(host: &str) -> Error {
    Error::Cluster(format!(
        "the NodeManager on {host} has no shuffle service, which reducers need: add {SERVICE} to \
         yarn.nodemanager.aux-services"
    ))
}

/// The service keeps this on its disk, so it is not the job's secret itself.
fn password(secret: &Secret) -> [u8; 32] {
    secret.sign("shuffle", &[])
}

/// A `Token` as a `Writable`: four fields, each short enough for its length to be one byte.
pub(crate) fn service_data(job: JobId, secret: &Secret) -> Vec<u8> {
    let field = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
    let name = job.to_string();
    [&field(name.as_bytes())[..], &password(secret), b"mapreduce.job", name.as_bytes()].map(field).concat()
}

/// Fetches map output from other nodes.
pub struct ShuffleClient {
    agent: Agent,
    job: JobId,
    password: [u8; 32],
}

impl ShuffleClient {
    /// The most maps in one request. More would make its first line longer than the service reads.
    pub const BATCH: usize = 50;

    /// A client for one job.
    pub fn new(job: JobId, secret: &Secret) -> Self {
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let config = config.timeout_connect(Some(CONNECT_TIMEOUT)).timeout_per_read(Some(SILENCE));
        Self { agent: config.build().new_agent(), job, password: password(secret) }
    }

    /// Asks the service at `server` for one partition of each of these maps. They come in that order.
    /// `NotFound` means that it answered, but not with those.
    pub fn request(&self, server: &str, partition: u32, maps: &[String]) -> io::Result<MapOutputs> {
        let target = format!("/mapOutput?job={}&reduce={partition}&map={}", self.job, maps.join(","));
        // Hadoop's `SecureShuffleUtils.buildMsgFrom`.
        let url_hash = self.hash(&format!("{}{target}", server.rsplit(':').next().unwrap_or_default()));
        let request = self.agent.get(format!("http://{server}{target}")).header("UrlHash", &url_hash);
        let mut response =
            request.header("name", "mapreduce").header("version", "1.0.0").call().map_err(ureq::Error::into_io)?;
        if response.status() != 200 {
            let explanation = response.body_mut().read_to_string().unwrap_or_default();
            let answer = format!("it answered {}: {}", response.status(), explanation.trim());
            return Err(io::Error::new(io::ErrorKind::NotFound, answer));
        }
        if response.headers().get("ReplyHash").is_none_or(|reply| *reply != self.hash(&url_hash)) {
            return Err(io::Error::other("what answered does not know the job's secret"));
        }
        Ok(MapOutputs { body: response.into_body().into_reader().take(0), partition })
    }

    fn hash(&self, text: &str) -> String {
        let mac = Hmac::<Sha1>::new_from_slice(&self.password).expect("a key can have any length");
        BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
    }
}

/// The service's answer.
pub struct MapOutputs {
    body: Take<ureq::BodyReader<'static>>,
    partition: u32,
}

impl MapOutputs {
    /// The next output, which must be that of `map`, and its size before compression.
    pub fn next_output(&mut self, map: &str) -> io::Result<(&mut Take<impl Read + use<>>, u64)> {
        io::copy(&mut self.body, &mut io::sink())?;
        let [length, raw_length] = read_header(self.body.get_mut(), map, self.partition)?;
        self.body.set_limit(length);
        Ok((&mut self.body, raw_length))
    }
}

/// Reads Hadoop's `ShuffleHeader`, and gives the stored and the raw length.
fn read_header(source: &mut impl Read, map: &str, partition: u32) -> io::Result<[u64; 2]> {
    let (name_length, mut name) = (read_number(source)?, Vec::new());
    source.take(name_length.min(map.len() as u64 + 1)).read_to_end(&mut name)?;
    let lengths = [read_number(source)?, read_number(source)?];
    if name != map.as_bytes() || read_number(source)? != u64::from(partition) {
        return Err(io::Error::other(format!("it sent something else in the place of {map}")));
    }
    Ok(lengths)
}

fn read_number(source: &mut impl Read) -> io::Result<u64> {
    mapmill_formats::java::read_vlong(source)?.try_into().map_err(|_| io::Error::other("it sent a negative length"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_with_any_byte_changed_is_refused_unless_that_is_in_a_length() {
        let header = *b"\x03map\x8e\x01\x00\x05\x07";
        assert_eq!(read_header(&mut &header[..], "map", 7).unwrap(), [256, 5]);
        for (at, byte) in (0..header.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut damaged = header;
            damaged[at] = byte;
            assert!(read_header(&mut &damaged[..], "map", 7).is_err() || damaged == header || (4..8).contains(&at));
            assert!(read_header(&mut &header[..at], "map", 7).is_err());
        }
    }
}
