//! A key or value that may be read past its end.
//!
//! Most fields are short and differ in length, so code that branches on the length mispredicts on nearly every
//! record. A field keeps hold of the rest of its buffer, so that it can load a fixed width and mask off the excess.

use std::ops::Deref;

/// Copies of at most this many bytes are one fixed-width move. Buffers keep as many spare at their end.
pub(crate) const SLACK: usize = 32;

/// How many bytes of a key one [`Field::chunk`] holds.
pub(crate) const CHUNK_BYTES: usize = 7;

/// The most that [`Field::inline`] holds.
pub(crate) const LONGEST_INLINE: usize = 15;

/// Bytes, together with whatever follows them in their buffer.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    rest: &'a [u8],
    length: usize,
}

impl<'a> Field<'a> {
    /// The `length` bytes of `buffer` from `start`.
    #[inline(always)]
    pub fn within(buffer: &'a [u8], start: usize, length: usize) -> Self {
        Self { rest: &buffer[start..], length }
    }

    /// All of `buffer`, to which spare bytes are then added.
    #[inline(always)]
    pub fn padded(buffer: &'a mut Vec<u8>) -> Self {
        let length = buffer.len();
        buffer.extend_from_slice(&[0; SLACK]);
        Self { rest: buffer, length }
    }

    /// The bytes alone.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.rest[..self.length]
    }

    /// Their number.
    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "it comes with the slice")]
    pub fn len(self) -> usize {
        self.length
    }

    /// Appends the bytes to `out`.
    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.rest.first_chunk::<SLACK>() {
            Some(wide) if self.length <= SLACK => {
                let end = out.len() + self.length;
                out.extend_from_slice(wide);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Copies the bytes to `out[at..]` and gives their end. It may overwrite [`SLACK`] bytes past that.
    #[inline(always)]
    pub(crate) fn copy_to(self, out: &mut [u8], at: usize) -> usize {
        match self.rest.first_chunk::<SLACK>() {
            Some(wide) if self.length <= SLACK => out[at..at + SLACK].copy_from_slice(wide),
            _ => out[at..at + self.length].copy_from_slice(self.bytes()),
        }
        at + self.length
    }

    /// `N` bytes from `offset`, of which those past the field's end are arbitrary.
    #[inline(always)]
    pub(crate) fn load<const N: usize>(self, offset: usize) -> [u8; N] {
        #[cold]
        fn pad<const N: usize>(short: &[u8]) -> [u8; N] {
            std::array::from_fn(|index| short.get(index).copied().unwrap_or(0))
        }
        let rest = &self.rest[offset..];
        rest.first_chunk().copied().unwrap_or_else(|| pad(rest))
    }

    /// The bytes, zeros, and their number in the last byte, if they fit.
    #[inline(always)]
    pub(crate) fn inline(self) -> Option<[u64; 2]> {
        const MASKS: [u128; LONGEST_INLINE + 1] = {
            let (mut masks, mut length) = ([0; _], 0);
            while length <= LONGEST_INLINE {
                masks[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            masks
        };
        let bytes = MASKS.get(self.length)? & u128::from_le_bytes(self.load(0));
        Some([bytes as u64, (bytes >> 64) as u64 | (self.length as u64) << 56])
    }

    /// Seven bytes from `offset`, padded with zeros, and then how many bytes remain there, up to eight.
    ///
    /// Keys that agree before `offset` order as these numbers do. If the numbers are equal too, the keys are equal
    /// unless [`continues`] holds.
    #[inline(always)]
    pub(crate) fn chunk(self, offset: usize) -> u64 {
        let remaining = self.length - offset;
        let kept = !(u64::MAX >> (8 * remaining.min(CHUNK_BYTES)));
        u64::from_be_bytes(self.load(offset)) & kept | remaining.min(CHUNK_BYTES + 1) as u64
    }
}

/// Whether a key goes on after this chunk of it.
#[inline(always)]
pub(crate) fn continues(chunk: u64) -> bool {
    usize::from(chunk as u8) > CHUNK_BYTES
}

/// How many leading bytes two slices share.
#[inline]
pub(crate) fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let words = left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0);
    let shared = 8 * words.take_while(|(left, right)| left == right).count();
    shared + left[shared..].iter().zip(&right[shared..]).take_while(|(left, right)| left == right).count()
}

impl<'a> From<&'a [u8]> for Field<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, length: bytes.len() }
    }
}

impl Deref for Field<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}
