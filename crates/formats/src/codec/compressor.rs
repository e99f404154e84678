//! Compresses a stream of any length on several cores. The bytes are the same for any number of them.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use mapmill_job::Compression;
use zstd::stream::raw::CParameter;

use super::joiner::{Joiner, chunk_bytes, pack_chunk};
use super::packer::{Packer, zstd_encoder};

/// Compresses into memory, as a single member.
pub struct Compressor {
    codec: Compression,
    threads: Option<usize>,
    plain: Vec<u8>,
    /// There is none until the stream turns out to be longer than a chunk.
    stream: Option<Stream>,
}

enum Stream {
    /// Its library has threads of its own.
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Chunks(Chunks),
}

impl Compressor {
    /// One that may use this many cores. With `None`, it starts no thread, and zstd gives other bytes.
    pub fn new(codec: Compression, threads: Option<usize>) -> Self {
        Self { codec, threads, plain: Vec::new(), stream: None }
    }

    /// Takes bytes, and appends whatever is ready.
    pub fn write(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        while let Some((head, rest)) =
            bytes.split_at_checked(chunk_bytes(self.codec) - self.plain.len()).filter(|(_, rest)| !rest.is_empty())
        {
            self.plain.extend_from_slice(head);
            self.pass_on(out)?;
            bytes = rest;
        }
        self.plain.write_all(bytes)
    }

    /// Appends the rest.
    pub fn finish(mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.stream.is_some() {
            self.pass_on(out)?;
        }
        match self.stream {
            None => out.write_all(&Packer::default().pack(self.codec, &self.plain)?),
            // Without the flush, which block is marked as the last could depend on how far the threads have come.
            Some(Stream::Zstd(mut encoder)) => out.write_all(&encoder.flush().and_then(|()| encoder.finish())?),
            Some(Stream::Chunks(mut chunks)) => {
                while !chunks.under_way.is_empty() {
                    chunks.append_oldest(out)?;
                }
                chunks.joiner.end(out);
                Ok(())
            }
        }
    }

    fn pass_on(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let (codec, stream) = (self.codec, self.stream.take());
        match self.stream.insert(stream.map_or_else(|| Stream::begin(codec, self.threads, out), Ok)?) {
            Stream::Zstd(encoder) => encoder.write_all(&self.plain).map(|()| out.append(encoder.get_mut()))?,
            Stream::Chunks(chunks) if self.threads < Some(2) => {
                chunks.joiner.append(&self.plain, &pack_chunk(codec, &self.plain)?, out)
            }
            Stream::Chunks(chunks) => {
                let is_busy = Some(chunks.under_way.len()) > self.threads;
                let spare = if is_busy { chunks.append_oldest(out)? } else { Vec::new() };
                let plain = std::mem::replace(&mut self.plain, spare);
                let thread = thread::Builder::new().name("mapmill codec".into());
                chunks.under_way.push_back(thread.spawn(move || Ok((pack_chunk(codec, &plain)?, plain)))?);
            }
        }
        self.plain.clear();
        Ok(())
    }
}

impl Stream {
    fn begin(codec: Compression, threads: Option<usize>, out: &mut Vec<u8>) -> io::Result<Self> {
        if codec != Compression::Zstd {
            return Ok(Self::Chunks(Chunks { joiner: Joiner::begin(codec, out), under_way: VecDeque::new() }));
        }
        let mut encoder = zstd_encoder()?;
        // With no thread the bytes would differ, and each thread would hold 8 MiB at a time.
        encoder.multithread(threads.map_or(0, |threads| threads.max(1) as u32))?;
        encoder.set_parameter(CParameter::JobSize(2 << 20)).map(|()| Self::Zstd(encoder))
    }
}

struct Chunks {
    joiner: Joiner,
    under_way: VecDeque<JoinHandle<io::Result<PackedAndPlain>>>,
}

type PackedAndPlain = (Vec<u8>, Vec<u8>);

impl Chunks {
    /// Gives back the chunk's memory.
    fn append_oldest(&mut self, out: &mut Vec<u8>) -> io::Result<Vec<u8>> {
        let oldest = self.under_way.pop_front().expect("one is under way");
        let (packed, plain) = oldest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.joiner.append(&plain, &packed, out);
        Ok(plain)
    }
}
