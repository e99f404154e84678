//! Input that is not plain bytes: compressed files, and text in UTF-16.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::ZlibDecoder;
use mapmill_job::Compression;

/// A compression, or the name of one that cannot be read.
type Packing = Result<Compression, &'static str>;

/// By the end of the name alone, as Hadoop's `CompressionCodecFactory` decides.
pub(crate) fn packing_by_name(path: &Path) -> Packing {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gz") => Ok(Compression::Gzip),
        Some("deflate") => Ok(Compression::Deflate),
        Some("bz2") => Err("bzip2"),
        Some("snappy") => Err("Snappy"),
        Some("lz4") => Err("LZ4"),
        Some("zst") => Err("Zstandard"),
        _ => Ok(Compression::None),
    }
}

/// By a file's first bytes.
pub(crate) fn packing_by_content(head: &[u8]) -> Packing {
    match head {
        [0x1f, 0x8b, 8, ..] => Ok(Compression::Gzip),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => Err("bzip2"),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Err("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Err("Zstandard"),
        [0x04, 0x22, 0x4d, 0x18, ..] => Err("LZ4"),
        [0x89, b'L', b'Z', b'O', ..] => Err("LZO"),
        [b'P', b'K', 3, 4, ..] => Err("zip"),
        [b'7', b'z', 0xbc, 0xaf, ..] => Err("7z"),
        _ => Ok(Compression::None),
    }
}

/// Whether a file with these first bytes is UTF-16.
pub(crate) fn is_utf16(head: &[u8]) -> bool {
    Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// The text of a whole file: unpacked, without a byte order mark, and in UTF-8 if that mark says UTF-16.
pub(crate) fn open_text(
    file: impl Read + Send + 'static,
    compression: Compression,
) -> io::Result<Box<dyn Read + Send>> {
    let mut text: Box<dyn Read + Send> = match compression {
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Compression::Deflate => Box::new(ZlibStreams(Some(ZlibDecoder::new(BufReader::new(file))))),
        Compression::None => Box::new(file),
    };
    let mut head = Vec::new();
    text.by_ref().take(4).read_to_end(&mut head)?;
    if matches!(head[..], [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff]) {
        return Err(io::Error::other("it is UTF-32; convert it to UTF-8"));
    }
    let (encoding, mark_length) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
    let text = io::Cursor::new(head.split_off(mark_length)).chain(text);
    if encoding == UTF_8 {
        return Ok(Box::new(text));
    }
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok(Box::new(BufReader::new(Utf16 { source: BufReader::new(text), decoder })))
}

/// Reads on after the end of a stream, as Hadoop's `DecompressorStream` does, so that joined files lose nothing.
struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() || decoder.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Needs room for four bytes in each read, which the `BufReader` around it gives.
struct Utf16<R> {
    source: R,
    decoder: Option<Decoder>,
}

impl<R: BufRead> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let input = self.source.fill_buf()?;
            let is_last = input.is_empty();
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(input, buffer, is_last);
            self.source.consume(read);
            match result {
                DecoderResult::Malformed(..) => {
                    return Err(io::Error::other("it has a UTF-16 byte order mark, but is not valid UTF-16"));
                }
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
