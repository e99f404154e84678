//! Byte order marks, and text in UTF-16.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

/// Whether a file with these first bytes is UTF-16.
pub(crate) fn is_utf16(head: &[u8]) -> bool {
    Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// The text of a whole file: without a byte order mark, and in UTF-8 if that mark says UTF-16. Also gives the size of a
/// UTF-8 mark.
pub(crate) fn to_utf8(mut text: Box<dyn Read + Send>) -> io::Result<(Box<dyn Read + Send>, u64)> {
    let mut head = Vec::new();
    text.by_ref().take(4).read_to_end(&mut head)?;
    if matches!(head[..], [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff]) {
        return Err(io::Error::other("it is UTF-32; convert it to UTF-8"));
    }
    let (encoding, mark_length) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
    let text = io::Cursor::new(head.split_off(mark_length)).chain(text);
    if encoding == UTF_8 {
        return Ok((Box::new(text), mark_length as u64));
    }
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok((Box::new(BufReader::new(Utf16 { source: BufReader::new(text), decoder })), 0))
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
