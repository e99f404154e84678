//! Between lines of text and records.

use mapmill_engine::{Batch, Collect, Field, Merge, Outlet, Span};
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
        let mut spans = Vec::with_capacity(Batch::RECORDS);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            spans.push(match self.key_length(&lines[start..end]) {
                Some(length) => Span::new(start..start + length, start + length + self.dropped..end),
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

    /// Rewrites whole lines as Hadoop's `TextOutputFormat` would, so one with no separator gains one at its end.
    /// Gives their number.
    pub fn rewrite(&self, lines: &[u8], separator: &[u8], outlet: &mut Outlet<'_>) -> Result<u64> {
        let mut count = 0;
        self.split(lines, &mut |batch: Batch<'_>| {
            count += batch.spans.len() as u64;
            batch.records().for_each(|(key, value)| write_line(key, separator, value, &mut outlet.bytes));
            outlet.flush_if_full()
        })?;
        Ok(count)
    }
}

#[inline(always)]
fn write_line(key: Field<'_>, separator: &[u8], value: Field<'_>, out: &mut Vec<u8>) {
    key.append_to(out);
    match separator {
        [] => {}
        &[byte] => out.push(byte),
        _ => out.extend_from_slice(separator),
    }
    value.append_to(out);
    out.push(b'\n');
}

/// Writes each record of a merge as a line, and gives the number of distinct keys.
pub fn write_lines(merge: &mut Merge, separator: &[u8], outlet: &mut Outlet<'_>) -> Result<u64> {
    let mut keys = 0;
    while !merge.is_done() {
        keys += u64::from(!merge.repeats_key());
        write_line(merge.key(), separator, merge.value(), &mut outlet.bytes);
        outlet.flush_if_full()?;
        merge.advance()?;
    }
    Ok(keys)
}
