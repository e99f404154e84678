//! A key and a value as the fields of one line.

use std::io::Write;

use serde::Serialize;

use super::Result;
use super::walk::{Format, Walker};

/// A line being written.
pub struct TextLine<'a> {
    out: &'a mut Vec<u8>,
    separator: &'a [u8],
    has_field: bool,
    is_in_byte_sequence: bool,
}

impl<'a> TextLine<'a> {
    #[inline(always)]
    pub(crate) fn new(out: &'a mut Vec<u8>, separator: &'a [u8]) -> Self {
        Self { out, separator, has_field: false, is_in_byte_sequence: false }
    }

    /// Adds a field for each number, string and so on in a value.
    #[inline(always)]
    pub(crate) fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        Walker(self).visit(value)
    }

    #[inline(always)]
    pub(crate) fn add_field(&mut self, bytes: &[u8]) {
        match self.separator {
            _ if !std::mem::replace(&mut self.has_field, true) => {}
            &[byte] => self.out.push(byte),
            separator => self.out.extend_from_slice(separator),
        }
        self.out.extend_from_slice(bytes);
    }
}

impl Format for TextLine<'_> {
    const IS_TEXT: bool = true;

    #[inline(always)]
    fn unsigned(&mut self, number: u128) {
        match u64::try_from(number) {
            _ if self.is_in_byte_sequence => self.out.push(number as u8),
            Ok(number) => self.add_field(itoa::Buffer::new().format(number).as_bytes()),
            Err(_) => self.add_field(itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    fn signed(&mut self, number: i128) {
        self.add_field(itoa::Buffer::new().format(number).as_bytes());
    }

    fn float<T: std::fmt::Display>(&mut self, number: T) {
        self.add_field(b"");
        write!(self.out, "{number}").expect("a vector takes any write");
    }

    fn boolean(&mut self, value: bool) {
        self.add_field(if value { b"true" } else { b"false" });
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        self.add_field(bytes);
    }

    fn variant(&mut self, _: u32, name: &str) {
        self.add_field(name.as_bytes());
    }

    fn none(&mut self) {
        self.add_field(b"");
    }

    fn byte_sequence(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.add_field(b"");
        self.is_in_byte_sequence = true;
        let written = write(self);
        self.is_in_byte_sequence = false;
        written
    }
}
