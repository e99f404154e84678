//! Cuts lines of text into records.

use mapmill_engine::{Batch, Collect, Span};
use mapmill_job::{Dialect, Error, Result};
use memchr::memmem::Finder;
use wide::u8x32;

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
        if separator.is_empty() || (separator.contains('\n') && dialect == Dialect::Native) {
            return Err(Error::Invalid(format!("{separator:?} cannot separate the fields of a line")));
        }
        let dropped = if dialect == Dialect::Hadoop { separator.len() } else { 0 };
        Ok(Self { separator: Finder::new(separator).into_owned(), key_fields: key_fields.max(1), dropped })
    }

    /// Passes on the records of whole lines.
    pub fn split(&self, lines: &[u8], next: &mut dyn Collect) -> Result<()> {
        match (self.separator.needle(), self.key_fields) {
            (&[separator], 1) => Self::split_with(lines, self.dropped, |rest| first_field(rest, separator), next),
            _ => Self::split_with(lines, self.dropped, |rest| first_line(rest, |line| self.key_length(line)), next),
        }
    }

    /// Passes on each line as a key.
    pub(crate) fn whole_lines(lines: &[u8], next: &mut dyn Collect) -> Result<()> {
        Self::split_with(lines, 0, |rest| first_line(rest, |_| None), next)
    }

    /// The key of a line.
    pub fn key_of<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        &line[..self.key_length(line).unwrap_or(line.len())]
    }

    /// `measure` gives the lengths of the first line's key and of that line. The value starts `dropped` bytes later.
    #[inline(always)]
    fn split_with(
        lines: &[u8],
        dropped: usize,
        measure: impl Fn(&[u8]) -> (usize, usize),
        next: &mut dyn Collect,
    ) -> Result<()> {
        let mut spans = Vec::with_capacity(Batch::RECORDS);
        let mut start = 0;
        while start < lines.len() {
            let (key, line) = measure(&lines[start..]);
            spans.push(Span::new(start..start + key, start + line.min(key + dropped)..start + line));
            start += line + 1;
            if spans.len() == Batch::RECORDS || start >= lines.len() {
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

#[inline(always)]
fn first_line(lines: &[u8], key_length: impl Fn(&[u8]) -> Option<usize>) -> (usize, usize) {
    let line = memchr::memchr(b'\n', lines).unwrap_or(lines.len());
    (key_length(&lines[..line]).unwrap_or(line), line)
}

/// Most keys are short, and many lines are. For those, a call to `memchr` costs more than its search.
#[inline(always)]
fn first_field(lines: &[u8], separator: u8) -> (usize, usize) {
    const WIDTH: usize = 32;
    let head = lines.first_chunk::<WIDTH>().map(|&head| u8x32::from(head));
    let find = |byte| head.map_or(0, |it| it.simd_eq(u8x32::splat(byte)).to_bitmask()).trailing_zeros() as usize;
    match (find(separator), find(b'\n')) {
        (key, line @ ..WIDTH) => (key.min(line), line),
        (key @ ..WIDTH, _) => first_line(lines, |_| Some(key)),
        _ => first_line(lines, |line| memchr::memchr(separator, line)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_any_length_are_cut_at_their_first_separator() {
        let (mut random, splitter) = (fastrand::Rng::with_seed(1), KeySplitter::new("\t", 1, Dialect::Hadoop).unwrap());
        for _ in 0..500 {
            let mut byte = || *b"\t\n".get(random.usize(..40)).unwrap_or(&b'a');
            let text: Vec<_> = (0..300).map(|_| byte()).chain([b'\n']).collect();
            let mut expected = text[..300].split(|&it| it == b'\n').map(|line| line.splitn(2, |&it| it == b'\t'));
            let mut check = |batch: Batch<'_>| {
                for ((key, value), mut fields) in batch.records().zip(&mut expected) {
                    assert_eq!((&*key, &*value), (fields.next().unwrap(), fields.next().unwrap_or_default()));
                }
                Ok(())
            };
            splitter.split(&text, &mut check).unwrap();
            assert!(expected.next().is_none());
        }
    }
}
