//! Cuts lines of text into records.

use mapmill_engine::{Batch, Collect, Span};
use mapmill_job::{Dialect, Error, Result};
use memchr::memmem::Finder;

/// Cuts lines into key and value, as Hadoop's `TextOutputReader` does: a line with too few fields is all key.
#[derive(Clone)]
pub struct KeySplitter {
    separator: Finder<'static>,
    key_fields: u32,
    /// How much of the separator is dropped. `run` keeps it in the value, and so gives each line back as it was.
    dropped: usize,
}

impl KeySplitter {
    /// Keys are the first `key_fields` fields.
    pub fn new(separator: &str, key_fields: u32, dialect: Dialect) -> Result<Self> {
        if separator.is_empty() || separator.contains('\n') {
            return Err(Error::Invalid(format!("{separator:?} cannot separate the fields of a line")));
        }
        let dropped = if dialect == Dialect::Hadoop { separator.len() } else { 0 };
        Ok(Self { separator: Finder::new(separator).into_owned(), key_fields: key_fields.max(1), dropped })
    }

    /// Passes on the records of whole lines.
    pub fn split(&self, lines: &[u8], next: &mut dyn Collect) -> Result<()> {
        Self::split_with(lines, |line| Some((self.key_length(line)?, self.dropped)), next)
    }

    /// Passes on each line as a key.
    pub(crate) fn whole_lines(lines: &[u8], next: &mut dyn Collect) -> Result<()> {
        Self::split_with(lines, |_| None, next)
    }

    /// The key of a line.
    pub fn key_of<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        &line[..self.key_length(line).unwrap_or(line.len())]
    }

    /// `cut` gives the size of a line's key, and of what is dropped after it.
    #[inline(always)]
    fn split_with(lines: &[u8], cut: impl Fn(&[u8]) -> Option<(usize, usize)>, next: &mut dyn Collect) -> Result<()> {
        let mut spans = Vec::with_capacity(Batch::RECORDS);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            spans.push(match cut(&lines[start..end]) {
                Some((length, dropped)) => Span::new(start..start + length, start + length + dropped..end),
                None => Span::new(start..end, end..end),
            });
            start = end + 1;
            if spans.len() == Batch::RECORDS || start == lines.len() {
                next.collect(Batch { bytes: lines, spans: &spans })?;
                spans.clear();
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn key_length(&self, line: &[u8]) -> Option<usize> {
        let find = |from: usize| match self.separator.needle() {
            &[byte] => memchr::memchr(byte, &line[from..]).map(|at| from + at),
            _ => self.separator.find(&line[from..]).map(|at| from + at),
        };
        (1..self.key_fields).try_fold(find(0)?, |length, _| find(length + self.separator.needle().len()))
    }
}
