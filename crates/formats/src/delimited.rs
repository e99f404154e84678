//! Records of text with their offsets: lines, or what stands between delimiters.

use std::io;

use mapmill_job::LineEnds;
use mapmill_storage::OpenFile;
use memchr::memmem::Finder;

use crate::window::Window;

/// What ends a record.
pub(crate) enum Delimiter {
    Line(LineEnds),
    Custom(Box<Finder<'static>>),
}

impl Delimiter {
    pub fn new(custom: Option<String>, line_ends: LineEnds) -> Self {
        custom.map_or(Self::Line(line_ends), |text| Self::Custom(Box::new(Finder::new(&text).into_owned())))
    }

    /// The next record's offset and text, and its size with its delimiter.
    pub fn next_record<'a>(&self, window: &'a mut Window) -> io::Result<Option<(u64, &'a [u8], usize)>> {
        let found = window.find(|window| self.find(window.unread(), window.is_at_end))?;
        let (offset, (length, size)) = (window.offset, found.unwrap_or((window.unread().len(), window.unread().len())));
        Ok((size > 0).then(|| (offset, &window.take(size)[..length], size)))
    }

    /// Where the first delimiter starts and ends.
    fn find(&self, bytes: &[u8], is_whole: bool) -> Option<(usize, usize)> {
        match self {
            Self::Custom(finder) => finder.find(bytes).map(|start| (start, start + finder.needle().len())),
            Self::Line(LineEnds::Any) => match (memchr::memchr2(b'\n', b'\r', bytes)?, is_whole) {
                (start, false) if bytes[start..] == *b"\r" => None,
                (start, _) => Some((start, start + 1 + usize::from(bytes[start..].starts_with(b"\r\n")))),
            },
            Self::Line(ends) => memchr::memchr(b'\n', bytes)
                .map(|lf| (lf - usize::from(*ends == LineEnds::LfOrCrLf && bytes[..lf].ends_with(b"\r")), lf + 1)),
        }
    }

    /// The offset just past the first delimiter that starts in `range`, in a file of `size` bytes.
    pub fn after_first_in(
        &self,
        file: &dyn OpenFile,
        range: std::ops::Range<u64>,
        size: u64,
    ) -> io::Result<Option<u64>> {
        let length = if let Self::Custom(finder) = self { finder.needle().len() } else { 2 };
        let mut window = vec![0; 4096 + 2 * length];
        let mut offset = self.safe_start(file, range.start, &mut window)?;
        while offset < range.end {
            let wanted = (size - offset).min(window.len() as u64) as usize;
            let count = file.read_at(&mut window[..wanted], offset)?;
            if count < wanted {
                return Err(crate::text::changed());
            }
            let is_whole = offset + count as u64 == size;
            offset += match self.find(&window[..count], is_whole) {
                // The LF of a CR LF counts, where a range starts between them.
                Some((start, end)) if offset + start as u64 >= range.start => {
                    let start = if matches!(self, Self::Line(LineEnds::LfOrCrLf)) { end - 1 } else { start };
                    return Ok((offset + (start as u64) < range.end).then_some(offset + end as u64));
                }
                Some((_, end)) => end,
                None if is_whole => break,
                None => count - length,
            } as u64;
        }
        Ok(None)
    }

    /// Steps back to where no delimiter could be under way. In a run such as `|||`, which two bars are the delimiter
    /// `||` depends on where the run starts.
    fn safe_start(&self, file: &dyn OpenFile, mut offset: u64, window: &mut [u8]) -> io::Result<u64> {
        let Self::Custom(finder) = self else { return Ok(offset) };
        let reach = finder.needle().len() as u64 - 1;
        loop {
            let from = offset.saturating_sub(reach);
            let count = file.read_at(&mut window[..(offset - from + reach) as usize], from)?;
            match finder.find(&window[..count]).map(|start| from + start as u64) {
                Some(start) if start < offset => offset = start,
                _ => return Ok(offset),
            }
        }
    }
}
