//! Bytes that compare with `memcmp` as their values do under `#[derive(Ord)]`.
//!
//! | Value | Bytes |
//! |---|---|
//! | unsigned | itself below 0xF0; otherwise 0xEF plus its length, then its big-endian bytes |
//! | signed | 0x80 plus itself below 0x70; otherwise as unsigned. If negative, the complement of `!number`'s |
//! | float | the bits of an `f64`, with the sign flipped, or all of them if it is negative |
//! | text | itself if it is the whole value, as in Hadoop's `Text`; otherwise with 0 as `00 01`, then `00 00` |
//! | sequence, map | 1 before each element, and 0 after the last |
//! | option, newtype | 0 for none; otherwise 1, or 2 before a `Reverse`, and then the value |
//! | tuple, struct | each field |
//! | enum | the variant's index, the length of its name, the name, and then each field |
//! | `Reverse` | the complement of its value's |
//!
//! Typed files store these bytes, so a change needs a new version of their format.

use super::Result;
use super::walk::Format;

/// The first byte of a number of one more byte.
pub(super) const LONG_NUMBER: u8 = 0xf0;
pub(super) const SIGNED_ZERO: u8 = 0x80;

/// Serde does not show a decoder the type inside a `Some` or a newtype, so the bytes have to.
pub(super) const WRAPS_REVERSE: u8 = 2;

pub(super) struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    is_whole_value: bool,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, is_whole_value: true }
    }

    #[inline(always)]
    fn magnitude(&mut self, number: u128, zero: u8, mask: u8) {
        if number < u128::from(LONG_NUMBER - zero) {
            return self.out.push((zero + number as u8) ^ mask);
        }
        let skipped = number.leading_zeros() / 8;
        self.out.push((LONG_NUMBER + (15 - skipped) as u8) ^ mask);
        self.out.extend_from_slice(&(number << (8 * skipped)).to_be_bytes().map(|byte| byte ^ mask));
        self.out.truncate(self.out.len() - skipped as usize);
    }
}

impl Format for Encoder<'_> {
    const IS_TEXT: bool = false;

    #[inline(always)]
    fn unsigned(&mut self, number: u128) {
        self.magnitude(number, 0, 0);
    }

    #[inline(always)]
    fn signed(&mut self, number: i128) {
        let sign = number >> 127;
        self.magnitude((number ^ sign) as u128, SIGNED_ZERO, sign as u8);
    }

    #[inline(always)]
    fn float<T: Into<f64>>(&mut self, number: T) {
        let bits = number.into().to_bits();
        self.out.extend_from_slice(&(bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)).to_be_bytes());
    }

    #[inline(always)]
    fn boolean(&mut self, value: bool) {
        self.out.push(value.into());
    }

    #[inline(always)]
    fn bytes(&mut self, mut bytes: &[u8]) {
        if self.is_whole_value {
            return self.out.extend_from_slice(bytes);
        }
        while let Some(zero) = memchr::memchr(0, bytes) {
            self.out.extend_from_slice(&bytes[..=zero]);
            self.out.push(1);
            bytes = &bytes[zero + 1..];
        }
        self.out.extend_from_slice(bytes);
        self.out.extend_from_slice(&[0, 0]);
    }

    /// The index gives the order. A decoder goes by the name, because serde numbers variants in another way for it once
    /// one is skipped.
    fn variant(&mut self, index: u32, name: &str) {
        self.unsigned(index.into());
        self.unsigned(name.len() as u128);
        self.out.extend_from_slice(name.as_bytes());
    }

    fn none(&mut self) {
        self.out.push(0);
    }

    #[inline(always)]
    fn wrapper(&mut self, is_reversed: bool) {
        self.compound();
        self.out.push(if is_reversed { WRAPS_REVERSE } else { 1 });
    }

    fn more(&mut self, is_more: bool) {
        self.boolean(is_more);
    }

    #[inline(always)]
    fn compound(&mut self) {
        self.is_whole_value = false;
    }

    fn reversed(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.out.len();
        self.compound();
        write(self)?;
        self.out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        Ok(())
    }
}
