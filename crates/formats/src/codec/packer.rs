//! Compresses bytes that are all at hand, at the levels that Hadoop uses by default.

use std::io::{self, Write};

use flate2::write::{GzEncoder, ZlibEncoder};
use mapmill_job::Compression;

use super::blocks;

/// Makes a whole member at each call.
#[derive(Default)]
pub(crate) struct Packer {
    /// By default each record of a SequenceFile is a member, and making an encoder costs more than using it.
    zlib: Option<ZlibEncoder<Vec<u8>>>,
}

impl Packer {
    pub fn pack(&mut self, codec: Compression, plain: &[u8]) -> io::Result<Vec<u8>> {
        match codec {
            Compression::None => Ok(plain.into()),
            Compression::Deflate => {
                let encoder = self.zlib.get_or_insert_with(|| ZlibEncoder::new(Vec::new(), Default::default()));
                encoder.write_all(plain).and_then(|()| encoder.reset(Vec::new()))
            }
            Compression::Gzip => fed(GzEncoder::new(Vec::new(), Default::default()), plain)?.finish(),
            Compression::Bzip2 => {
                fed(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best()), plain)?.finish()
            }
            Compression::Zstd => fed(zstd_encoder()?, plain)?.finish(),
            Compression::Snappy | Compression::Lz4 => blocks::pack(codec, plain),
        }
    }
}

pub(super) fn zstd_encoder() -> io::Result<zstd::Encoder<'static, Vec<u8>>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 3)?;
    encoder.include_checksum(true).map(|()| encoder)
}

fn fed<W: Write>(mut encoder: W, plain: &[u8]) -> io::Result<W> {
    encoder.write_all(plain).map(|()| encoder)
}
