//! Writes a SequenceFile.

use std::hash::{BuildHasher, RandomState};
use std::io;

use mapmill_job::{Compression, Error, Result, Settings, properties};

use super::{ESCAPE, MAGIC, MARK_INTERVAL, VERSION};
use crate::codec::Packer;
use crate::{Kind, Kinds, codec, java};

/// Hadoop's `io.seqfile.compress.blocksize`.
const BLOCK_BYTES: usize = 1_000_000;

/// Turns records into the bytes of a SequenceFile.
pub struct SequenceWriter {
    kinds: Kinds,
    codec: Compression,
    packer: Packer,
    has_blocks: bool,
    sync: [u8; 16],
    since_mark: u64,
    /// Key lengths, keys, value lengths and values.
    buffers: [Vec<u8>; 4],
    buffered: i64,
}

impl SequenceWriter {
    /// Appends the header.
    pub fn new(kinds: Kinds, settings: &Settings, out: &mut Vec<u8>) -> Result<Self> {
        Self::with_metadata(kinds, settings, &[], out)
    }

    /// The same, with these names and values in it.
    pub fn with_metadata(
        kinds: Kinds,
        settings: &Settings,
        metadata: &[(&str, &str)],
        out: &mut Vec<u8>,
    ) -> Result<Self> {
        let (codec, has_blocks) = Self::compression(settings)?;
        // Random, so that no data can hold it, not even an earlier job's output.
        let sync: [u8; 16] = [0, 1]
            .map(|half| RandomState::new().hash_one(half).to_be_bytes())
            .as_flattened()
            .try_into()
            .expect("two halves");
        out.extend_from_slice(MAGIC);
        out.push(VERSION);
        kinds.iter().for_each(|kind| Kind::Text.serialize(kind.class().as_bytes(), out));
        out.extend([codec != Compression::None, has_blocks].map(u8::from));
        if codec != Compression::None {
            Kind::Text.serialize(codec::class_of(codec).as_bytes(), out);
        }
        out.extend((metadata.len() as u32).to_be_bytes());
        metadata
            .iter()
            .flat_map(|(name, value)| [name, value])
            .for_each(|text| Kind::Text.serialize(text.as_bytes(), out));
        out.extend_from_slice(&sync);
        let packer = Packer::default();
        Ok(Self { kinds, codec, packer, has_blocks, sync, since_mark: 0, buffers: Default::default(), buffered: 0 })
    }

    /// The codec that the settings ask for, and whether it packs blocks and not single values.
    pub fn compression(settings: &Settings) -> Result<(Compression, bool)> {
        match (codec::output_codec(settings)?, settings.get(&properties::OUTPUT_COMPRESSION_TYPE).trim()) {
            (Compression::None, _) | (_, "NONE") => Ok((Compression::None, false)),
            (codec, unit @ ("RECORD" | "BLOCK")) => Ok((codec, unit == "BLOCK")),
            (_, other) => {
                let name = properties::OUTPUT_COMPRESSION_TYPE.name();
                Err(Error::Invalid(format!("{name} must be NONE, RECORD or BLOCK, not `{other}`")))
            }
        }
    }

    /// Takes a record, and appends whatever is ready.
    pub fn write(&mut self, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        for ((kind, field), [lengths, fields]) in
            self.kinds.into_iter().zip([key, value]).zip(self.buffers.as_chunks_mut().0)
        {
            let start = fields.len();
            kind.serialize(field, fields);
            java::write_vlong((fields.len() - start) as i64, lengths);
        }
        self.buffered += 1;
        if self.has_blocks && self.buffers[1].len() + self.buffers[3].len() < BLOCK_BYTES {
            Ok(())
        } else {
            self.flush(out)
        }
    }

    /// Appends what is buffered. Call it after the last record.
    pub fn flush(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.buffered == 0 {
            return Ok(());
        }
        if self.has_blocks || self.since_mark >= MARK_INTERVAL {
            out.extend(ESCAPE.iter().chain(&self.sync));
            self.since_mark = 0;
        }
        if self.has_blocks {
            java::write_vlong(self.buffered, out);
            for buffer in &self.buffers {
                Kind::Text.serialize(&self.packer.pack(self.codec, buffer)?, out);
            }
        } else {
            if self.codec != Compression::None {
                self.buffers[3] = self.packer.pack(self.codec, &self.buffers[3])?;
            }
            let [_, key, _, value] = &self.buffers;
            out.extend_from_slice(
                [key.len() + value.len(), key.len()].map(|it| (it as u32).to_be_bytes()).as_flattened(),
            );
            [key, value].iter().for_each(|field| out.extend_from_slice(field));
            self.since_mark += (8 + key.len() + value.len()) as u64;
        }
        self.buffers.iter_mut().for_each(Vec::clear);
        self.buffered = 0;
        Ok(())
    }
}
