//! How one record lies in a sort buffer or a block: two variable-length numbers, the key, the value.
//!
//! The first number is the key's length plus one, and the second is the value's length. In a block the first may be 0, for
//! a record that has the key of the one before it and does not repeat it. The second is then doubled. If it is odd, there
//! is no value either, and its half says how many more times the record before it occurs.

use crate::Field;
use crate::field::SLACK;

/// The most that [`write`] touches besides the key and the value. That leaves room for [`write_copies`] too.
pub(crate) const OVERHEAD: usize = 10 + SLACK;

/// Writes a record at `at`, and gives its end.
#[inline(always)]
pub(crate) fn write(out: &mut [u8], at: usize, key: Option<Field<'_>>, value: Field<'_>) -> usize {
    let key_tag = key.map_or(0, |key| key.len() + 1);
    let mut at = write_number(out, at, key_tag);
    at = write_number(out, at, value.len() << usize::from(key.is_none()));
    if let Some(key) = key {
        at = key.copy_to(out, at);
    }
    value.copy_to(out, at)
}

/// Says at `at` that the record which ends there occurs `copies` more times, and gives the new end.
#[inline(always)]
pub(crate) fn write_copies(out: &mut [u8], at: usize, copies: usize) -> usize {
    out[at] = 0;
    write_number(out, at + 1, 2 * copies + 1)
}

/// The lengths of a record, and where its bytes start.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    key_tag: usize,
    value_tag: usize,
    pub body: usize,
}

impl Header {
    #[inline(always)]
    pub fn read(bytes: &[u8], at: usize) -> Self {
        let (key_tag, at) = read_number(bytes, at);
        let (value_tag, body) = read_number(bytes, at);
        Self { key_tag, value_tag, body }
    }

    #[inline(always)]
    pub fn has_key(self) -> bool {
        self.key_tag != 0
    }

    #[inline(always)]
    pub fn key_length(self) -> usize {
        self.key_tag.saturating_sub(1)
    }

    /// If this stands for copies of the record before it, their number, and otherwise 0.
    #[inline(always)]
    pub fn copies(self) -> usize {
        if !self.has_key() && self.value_tag % 2 == 1 { self.value_tag / 2 } else { 0 }
    }

    #[inline(always)]
    fn value_length(self) -> usize {
        if self.has_key() { self.value_tag } else { self.value_tag / 2 - self.copies() }
    }

    #[inline(always)]
    pub fn key(self, bytes: &[u8]) -> Field<'_> {
        Field::within(bytes, self.body, self.key_length())
    }

    #[inline(always)]
    pub fn value(self, bytes: &[u8]) -> Field<'_> {
        Field::within(bytes, self.body + self.key_length(), self.value_length())
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.body + self.key_length() + self.value_length()
    }
}

#[inline(always)]
fn write_number(out: &mut [u8], mut at: usize, mut number: usize) -> usize {
    while number >= 0x80 {
        out[at] = number as u8 | 0x80;
        (at, number) = (at + 1, number >> 7);
    }
    out[at] = number as u8;
    at + 1
}

#[inline(always)]
fn read_number(bytes: &[u8], mut at: usize) -> (usize, usize) {
    let (mut number, mut shift) = (0, 0);
    while bytes[at] >= 0x80 {
        number |= usize::from(bytes[at] & 0x7f) << shift;
        (at, shift) = (at + 1, shift + 7);
    }
    (number | usize::from(bytes[at]) << shift, at + 1)
}
