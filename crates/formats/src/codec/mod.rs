//! Compression, in the forms that Hadoop's codecs read and write.

mod blocks;
pub(crate) mod bzip2_range;
mod compressor;
mod joiner;
mod packer;

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use mapmill_job::{Compression, Error, Result, Settings, properties};

use self::blocks::BlockReader;
pub use self::compressor::Compressor;
pub(crate) use self::packer::Packer;
use crate::java;

/// Each codec, with the extension of its files and its class.
const CODECS: [(Compression, &str, &str); 7] = [
    (Compression::Deflate, "deflate", "DefaultCodec"),
    (Compression::Deflate, "deflate", "DeflateCodec"),
    (Compression::Gzip, "gz", "GzipCodec"),
    (Compression::Bzip2, "bz2", "BZip2Codec"),
    (Compression::Snappy, "snappy", "SnappyCodec"),
    (Compression::Lz4, "lz4", "Lz4Codec"),
    (Compression::Zstd, "zst", "ZStandardCodec"),
];

const LZ4_FRAME: &[u8] = b"\x04\x22\x4d\x18";
const SNAPPY_FRAME: &[u8] = b"\xff\x06\0\0sNaPpY";

/// The codec of a class. The extension of its files will do as well.
pub fn codec_by_class(class: &str) -> Result<Compression> {
    let known =
        CODECS.iter().find(|(_, extension, name)| [Some(*name), Some(*extension)].contains(&java::simple_name(class)));
    known.map(|it| it.0).ok_or_else(|| Error::Invalid(format!("{class} is a codec that mapmill does not have")))
}

pub(crate) fn class_of(codec: Compression) -> String {
    format!("org.apache.hadoop.io.compress.{}", CODECS.iter().find(|it| it.0 == codec).map_or("", |it| it.2))
}

/// What a codec adds to the name of a file, without the dot.
pub fn extension_of(codec: Compression) -> &'static str {
    CODECS.iter().find(|it| it.0 == codec).map_or("", |it| it.1)
}

/// How the job's output is compressed.
pub fn output_codec(settings: &Settings) -> Result<Compression> {
    let is_wanted = settings.get(&properties::COMPRESS_OUTPUT);
    if is_wanted { codec_by_class(&settings.get(&properties::OUTPUT_CODEC)) } else { Ok(Compression::None) }
}

/// By the end of the name alone, as Hadoop's `CompressionCodecFactory` decides.
pub(crate) fn by_name(path: &Path) -> Compression {
    let extension = path.extension().unwrap_or_default();
    CODECS.iter().find(|it| extension.eq_ignore_ascii_case(it.1)).map_or(Compression::None, |it| it.0)
}

/// By a file's name, or else its first bytes. The error names a compression that cannot be read.
pub fn recognise(path: &Path, head: &[u8]) -> Result<Compression, &'static str> {
    match (by_name(path), head) {
        (Compression::None, [0x1f, 0x8b, 8, ..]) => Ok(Compression::Gzip),
        (Compression::None, [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..]) => Ok(Compression::Bzip2),
        (Compression::None, [0x28, 0xb5, 0x2f, 0xfd, ..]) => Ok(Compression::Zstd),
        (Compression::None, _) if head.starts_with(LZ4_FRAME) => Ok(Compression::Lz4),
        (Compression::None, _) if head.starts_with(SNAPPY_FRAME) => Ok(Compression::Snappy),
        (Compression::None, [0xfd, b'7', b'z', b'X', b'Z', 0, ..]) => Err("xz"),
        (Compression::None, [0x5d, 0, 0, ..]) => Err("LZMA"),
        (Compression::None, [0x89, b'L', b'Z', b'O', ..]) => Err("LZO"),
        (Compression::None, [b'P', b'K', 3, 4, ..]) => Err("zip"),
        (Compression::None, [b'7', b'z', 0xbc, 0xaf, ..]) => Err("7z"),
        (named, _) => Ok(named),
    }
}

/// Reads on after the end of each member, as Hadoop's `DecompressorStream` does, so that joined files lose nothing.
pub fn decompress<'a>(source: impl Read + Send + 'a, codec: Compression) -> io::Result<Box<dyn Read + Send + 'a>> {
    match codec {
        Compression::None => Ok(Box::new(source)),
        _ => Ok(Box::new(Explained(decompress_buffered(BufReader::with_capacity(64 << 10, source), codec)?, codec))),
    }
}

/// Decoders say little more of an early end than "failed to fill whole buffer".
struct Explained<R>(R, Compression);

impl<R: Read> Read for Explained<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            kind @ io::ErrorKind::UnexpectedEof => {
                io::Error::new(kind, format!("it is cut off, or is no .{} file", extension_of(self.1)))
            }
            _ => error,
        })
    }
}

pub(crate) fn decompress_buffered<'a>(
    mut source: impl BufRead + Send + 'a,
    codec: Compression,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    let head = source.fill_buf()?;
    Ok(match codec {
        Compression::None => Box::new(source),
        Compression::Gzip => Box::new(MultiGzDecoder::new(source)),
        Compression::Deflate => Box::new(Members(Some(ZlibDecoder::new(source)))),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
        // The `lz4` and `snzip` commands frame their blocks in other ways than Hadoop does.
        Compression::Lz4 if head.starts_with(LZ4_FRAME) => {
            Box::new(Members(Some(lz4_flex::frame::FrameDecoder::new(source))))
        }
        Compression::Snappy if head.starts_with(SNAPPY_FRAME) => Box::new(snap::read::FrameDecoder::new(source)),
        Compression::Lz4 | Compression::Snappy => Box::new(BlockReader::new(source, codec)),
    })
}

/// A decoder that stops at the end of a member.
trait Member: Read {
    fn has_more(&mut self) -> io::Result<bool>;
    fn next(self) -> Self;
}

impl<R: BufRead> Member for ZlibDecoder<R> {
    fn has_more(&mut self) -> io::Result<bool> {
        Ok(!self.get_mut().fill_buf()?.is_empty())
    }

    fn next(self) -> Self {
        Self::new(self.into_inner())
    }
}

impl<R: BufRead> Member for lz4_flex::frame::FrameDecoder<R> {
    fn has_more(&mut self) -> io::Result<bool> {
        Ok(!self.get_mut().fill_buf()?.is_empty())
    }

    fn next(self) -> Self {
        self
    }
}

struct Members<M>(Option<M>);

impl<M: Member> Read for Members<M> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() || !member.has_more()? {
                return Ok(count);
            }
            self.0 = self.0.take().map(M::next);
        }
        Ok(0)
    }
}
