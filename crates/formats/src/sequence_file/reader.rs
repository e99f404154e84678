//! Reads a split of a SequenceFile.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;

use mapmill_job::{Compression, MAX_RECORD_BYTES};
use memchr::memmem::Finder;

use super::{ESCAPE, MAGIC, MARK_BYTES, VERSION};
use crate::window::Window;
use crate::{Kind, Kinds, codec, java};

pub(crate) struct Header {
    classes: [String; 2],
    codec: Compression,
    has_blocks: bool,
    mark: [u8; MARK_BYTES],
    pub metadata: BTreeMap<String, String>,
    pub end: u64,
}

impl Header {
    pub fn read(window: &mut Window) -> io::Result<Self> {
        if !window.has(4)? || window.take(3) != MAGIC {
            return Err(io::Error::other("it is not a SequenceFile"));
        }
        let version = window.take(1)[0];
        if !(5..=VERSION).contains(&version) {
            return Err(io::Error::other(format!(
                "it is a SequenceFile of version {version}, which mapmill cannot read"
            )));
        }
        let text = |window: &mut Window| Ok::<_, io::Error>(String::from_utf8_lossy(counted(window)?).into_owned());
        let classes = [text(window)?, text(window)?];
        let (is_compressed, has_blocks) = (window.need(1)?[0] != 0, window.need(1)?[0] != 0);
        let codec = if is_compressed {
            codec::codec_by_class(&text(window)?).map_err(io::Error::other)?
        } else {
            Compression::None
        };
        let mut metadata = BTreeMap::new();
        for _ in 0..if version == VERSION { fixed_size(window)? } else { 0 } {
            metadata.insert(text(window)?, text(window)?);
        }
        let mut mark = [0xff; MARK_BYTES];
        window.read_exact(&mut mark[ESCAPE.len()..])?;
        Ok(Self { classes, codec, has_blocks, mark, metadata, end: window.offset })
    }

    pub fn kinds(&self) -> io::Result<Kinds> {
        let [key, value] = self.classes.each_ref().map(|class| Kind::of_class(class).map_err(io::Error::other));
        Ok([key?, value?])
    }
}

pub(crate) struct SequenceReader {
    header: Header,
    window: Window,
    end: u64,
    /// A block's key lengths, keys, value lengths and values, each with how much has been read. Without blocks, the
    /// last holds one value.
    buffers: [(Vec<u8>, usize); 4],
    left_in_block: usize,
}

impl SequenceReader {
    /// `window` starts at `range` or at the end of the header, whichever is later.
    pub fn new(header: Header, mut window: Window, range: Range<u64>) -> io::Result<Self> {
        let has_start = range.start <= header.end || window.skip_to(&Finder::new(&header.mark))?;
        let end = if has_start && window.offset < range.end { range.end } else { 0 };
        Ok(Self { header, window, end, buffers: Default::default(), left_in_block: 0 })
    }

    /// The next key and value, as they are stored.
    pub fn next_record(&mut self) -> io::Result<Option<[&[u8]; 2]>> {
        while self.left_in_block == 0 {
            if self.end == 0 || !self.window.has(1)? {
                return Ok(None);
            }
            self.window.has(MARK_BYTES)?;
            if self.window.unread().starts_with(&ESCAPE) {
                if self.window.offset >= self.end {
                    return Ok(None);
                }
                if self.window.need(MARK_BYTES)? != self.header.mark {
                    return Err(damaged());
                }
            } else if self.header.has_blocks {
                self.read_block()?;
            } else {
                return self.read_record().map(Some);
            }
        }
        self.left_in_block -= 1;
        let [key_lengths, keys, value_lengths, values] = &mut self.buffers;
        Ok(Some([take_field(key_lengths, keys)?, take_field(value_lengths, values)?]))
    }

    fn read_record(&mut self) -> io::Result<[&[u8]; 2]> {
        let (length, key_length) = (fixed_size(&mut self.window)?, fixed_size(&mut self.window)?);
        let (key, value) = self.window.need(length)?.split_at_checked(key_length).ok_or_else(damaged)?;
        if self.header.codec == Compression::None {
            return Ok([key, value]);
        }
        unpack(value, self.header.codec, &mut self.buffers[3].0).map(|()| [key, &self.buffers[3].0])
    }

    fn read_block(&mut self) -> io::Result<()> {
        self.left_in_block = size(java::read_vlong(&mut self.window)?)?;
        self.buffers.iter_mut().try_for_each(|(buffer, read)| {
            *read = 0;
            unpack(counted(&mut self.window)?, self.header.codec, buffer)
        })
    }
}

fn take_field<'a>(lengths: &mut (Vec<u8>, usize), fields: &'a mut (Vec<u8>, usize)) -> io::Result<&'a [u8]> {
    let mut rest = &lengths.0[lengths.1..];
    let length = size(java::read_vlong(&mut rest)?)?;
    lengths.1 = lengths.0.len() - rest.len();
    fields.1 += length;
    fields.0.get(fields.1 - length..fields.1).ok_or_else(damaged)
}

fn unpack(packed: &[u8], codec: Compression, plain: &mut Vec<u8>) -> io::Result<()> {
    plain.clear();
    if packed.is_empty() {
        return Ok(());
    }
    size(codec::decompress_buffered(packed, codec)?.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(plain)? as i64)
        .map(drop)
}

fn counted(window: &mut Window) -> io::Result<&[u8]> {
    let length = size(java::read_vlong(window)?)?;
    window.need(length)
}

fn fixed_size(window: &mut Window) -> io::Result<usize> {
    size(i32::from_be_bytes(window.need(4)?.try_into().expect("four were asked for")).into())
}

fn size(number: i64) -> io::Result<usize> {
    usize::try_from(number).ok().filter(|&size| size <= MAX_RECORD_BYTES).ok_or_else(damaged)
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is a damaged SequenceFile")
}
