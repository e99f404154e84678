//! Where a stage writes its bytes.

use mapmill_job::Result;

pub(crate) const PIECE_BYTES: usize = 256 << 10;

/// Takes bytes and passes them on in large pieces.
pub struct Outlet<'a> {
    /// Append here, and then call [`Self::flush_if_full`].
    pub bytes: Vec<u8>,
    piece_bytes: usize,
    pass_on: &'a mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
}

impl<'a> Outlet<'a> {
    pub(crate) fn new(piece_bytes: usize, pass_on: &'a mut dyn FnMut(&mut Vec<u8>) -> Result<()>) -> Self {
        Self { bytes: Vec::new(), piece_bytes, pass_on }
    }

    /// Runs `produce`, and gives all that it writes to `sink`.
    pub fn drain_to<T>(
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
        produce: impl FnOnce(&mut Outlet<'_>) -> Result<T>,
    ) -> Result<T> {
        let pass_on = &mut |bytes: &mut Vec<u8>| sink(bytes);
        let mut outlet = Outlet::new(PIECE_BYTES, pass_on);
        let value = produce(&mut outlet)?;
        outlet.flush().map(|()| value)
    }

    /// Appends copies of the bytes from `start` on.
    #[inline(always)]
    pub fn repeat_from(&mut self, start: usize, copies: usize) {
        let end = self.bytes.len() + copies * (self.bytes.len() - start);
        while self.bytes.len() < end {
            self.bytes.extend_from_within(start..self.bytes.len().min(start + end - self.bytes.len()));
        }
    }

    /// Passes the bytes on if there are enough. They are never cut anywhere but here.
    #[inline(always)]
    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes.len() >= self.piece_bytes { self.flush() } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if !self.bytes.is_empty() {
            (self.pass_on)(&mut self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }
}
