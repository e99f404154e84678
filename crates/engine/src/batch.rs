//! Records move between stages in batches, so that a dynamic call is paid once for hundreds of them.

use mapmill_job::{Error, MAX_RECORD_BYTES, Result};

use crate::Field;
use crate::field::SLACK;

/// Where one record's key and value are in its batch.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    key_start: u32,
    key_length: u32,
    value_start: u32,
    value_length: u32,
}

impl Span {
    /// A key and a value, as offsets below 4 GiB.
    #[inline(always)]
    pub fn new(key: std::ops::Range<usize>, value: std::ops::Range<usize>) -> Self {
        Self {
            key_start: key.start as u32,
            key_length: (key.end - key.start) as u32,
            value_start: value.start as u32,
            value_length: (value.end - value.start) as u32,
        }
    }
}

/// Records that lie in one buffer.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The buffer.
    pub bytes: &'a [u8],
    /// The records, in order.
    pub spans: &'a [Span],
}

impl<'a> Batch<'a> {
    /// The number of records at which a batch is best passed on.
    pub const RECORDS: usize = 256;

    /// Each record's key and value.
    #[inline(always)]
    pub fn records(self) -> impl ExactSizeIterator<Item = (Field<'a>, Field<'a>)> {
        self.spans.iter().map(move |span| {
            let field = |start: u32, length: u32| Field::within(self.bytes, start as usize, length as usize);
            (field(span.key_start, span.key_length), field(span.value_start, span.value_length))
        })
    }

    /// The size of all keys and values.
    pub fn record_bytes(self) -> u64 {
        self.spans.iter().map(|span| u64::from(span.key_length) + u64::from(span.value_length)).sum()
    }
}

/// A stage that takes records.
pub trait Collect {
    /// Takes a batch.
    fn collect(&mut self, batch: Batch<'_>) -> Result<()>;
}

impl<F: FnMut(Batch<'_>) -> Result<()>> Collect for F {
    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        self(batch)
    }
}

/// Pushes records into a stage.
pub type Produce<'a> = &'a mut dyn FnMut(&mut dyn Collect) -> Result<()>;

/// Builds batches, one after another in the same memory.
#[derive(Default)]
pub struct BatchBuffer {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

impl BatchBuffer {
    /// Keeps a batch inside the first-level cache.
    const FULL_BYTES: usize = 16 << 10;

    /// Adds a record whose key and value are written by the two functions. If either fails, nothing is added.
    #[inline(always)]
    pub fn push<E>(
        &mut self,
        write_key: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
        write_value: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let key_start = self.bytes.len();
        write_key(&mut self.bytes)?;
        let value_start = self.bytes.len();
        write_value(&mut self.bytes)?;
        self.spans.push(Span::new(key_start..value_start, value_start..self.bytes.len()));
        Ok(())
    }

    /// Adds a record that is bytes already.
    #[inline(always)]
    pub fn push_fields(&mut self, key: Field<'_>, value: Field<'_>) {
        let (key_start, value_start) = (self.bytes.len(), self.bytes.len() + key.len());
        key.append_to(&mut self.bytes);
        value.append_to(&mut self.bytes);
        self.spans.push(Span::new(key_start..value_start, value_start..self.bytes.len()));
    }

    /// Whether it is time to [`Self::flush`].
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.spans.len() >= Batch::RECORDS || self.bytes.len() >= Self::FULL_BYTES
    }

    /// Passes the batch on if it is time to.
    #[inline(always)]
    pub fn flush_if_full(&mut self, next: &mut dyn Collect) -> Result<()> {
        if self.is_full() { self.flush(next) } else { Ok(()) }
    }

    /// Passes the batch on, and starts an empty one.
    pub fn flush(&mut self, next: &mut dyn Collect) -> Result<()> {
        let result = if self.bytes.len() > MAX_RECORD_BYTES + Self::FULL_BYTES {
            Err(Error::RecordTooLarge)
        } else {
            self.bytes.extend_from_slice(&[0; SLACK]);
            next.collect(Batch { bytes: &self.bytes, spans: &self.spans })
        };
        self.bytes.clear();
        self.spans.clear();
        result
    }
}
