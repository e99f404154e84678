//! Counts a short record that equals the latest one with its key, so that it need not be stored, partitioned or sorted.
//!
//! A table holds, for each hash of a key, the latest record with that hash. It may forget a key, but never holds any of a
//! key's records but the latest, so values keep their order. A record's count ends up in the byte before it in the buffer.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use mapmill_platform::prefer_huge_pages;

use crate::field::continues;
use crate::hardware::prefetch;
use crate::{Batch, Span};

/// A buffer with fewer records is not worth a table.
const FIRST_RECORDS: usize = 1 << 12;
/// Of so many records, a third must be repeats, or the search ends until the buffer is empty again.
const TRIAL_RECORDS: usize = 1 << 13;
/// A table that has shown its worth grows to this share of the size of the buffer.
pub(crate) const TABLE_SHARE: usize = 6;

/// A key and a value in three words. The last of no record is [`NO_RECORD`].
type Image = [u64; 3];

const NO_RECORD: u64 = u64::MAX;

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot {
    image: Image,
    offset: u32,
    count: u32,
}

impl Slot {
    const EMPTY: Self = Self { image: [NO_RECORD; 3], offset: 0, count: 0 };

    #[inline(always)]
    fn replace(&mut self, next: Self, buffer: &mut [u8]) {
        if self.count > 0 {
            buffer[self.offset as usize - 1] = self.count as u8;
        }
        *self = next;
    }
}

#[derive(Default)]
pub(crate) struct Repeats {
    state: State,
    table: Vec<Slot>,
    /// The last batch's fresh records, each with its place in the table.
    probes: Vec<(Image, usize)>,
}

#[derive(Default)]
enum State {
    #[default]
    Waiting,
    Searching {
        seen: usize,
        found: usize,
    },
    GivenUp,
}

impl Repeats {
    /// Counts the repeats of a batch, and leaves its other records in `fresh`. Says `false` if it has not looked.
    /// `buffer` has `stored` records.
    pub fn sift(&mut self, batch: Batch<'_>, buffer: &mut [u8], stored: usize, fresh: &mut Vec<Span>) -> bool {
        let most_slots = 1 << (buffer.len() / TABLE_SHARE / size_of::<Slot>()).max(1).ilog2();
        let (seen, found) = match self.state {
            State::Waiting if stored >= FIRST_RECORDS => self.start_table(TRIAL_RECORDS.min(most_slots), buffer),
            State::Searching { seen, found } if seen < TRIAL_RECORDS => (seen, found),
            State::Searching { seen, found } if found < seen / 3 => {
                self.state = State::GivenUp;
                return false;
            }
            State::Searching { .. } if self.table.len() < most_slots && stored >= 4 * TRIAL_RECORDS => {
                self.start_table(most_slots, buffer)
            }
            State::Searching { .. } => (0, 0),
            State::Waiting | State::GivenUp => return false,
        };
        let table = &mut self.table[..];
        self.probes.clear();
        self.probes.extend(batch.records().map(|(key, value)| {
            let (key, value) = (key.inline(), value.chunk(0));
            let [low, high] = key.unwrap_or_default();
            let place =
                FixedState::default().hash_one(u128::from(low) | u128::from(high) << 64) as usize & (table.len() - 1);
            prefetch(table, place);
            ([low, high, if key.is_none() | continues(value) { NO_RECORD } else { value }], place)
        }));
        batch.spans.clone_into(fresh);
        let (probes, spans, mut kept) = (&mut self.probes[..], &mut fresh[..], 0);
        // Whether a record is a repeat is hard to predict, so nothing here branches on that.
        for index in 0..probes.len() {
            let (image, place) = probes[index];
            let slot = &mut table[place];
            let difference = (0..3).fold(0, |bits, word| bits | slot.image[word] ^ image[word]);
            let is_repeat = (difference == 0) & (image[2] != NO_RECORD) & (slot.count < u8::MAX.into());
            slot.count += u32::from(is_repeat);
            // Until a fresh record is stored, its key has no latest one.
            slot.image[2] |= NO_RECORD * u64::from(!is_repeat);
            (spans[kept], probes[kept]) = (spans[index], (image, place));
            kept += usize::from(!is_repeat);
        }
        fresh.truncate(kept);
        self.state = State::Searching { seen: seen + batch.spans.len(), found: found + batch.spans.len() - kept };
        true
    }

    /// Notes where the fresh record of this index has been stored.
    #[inline(always)]
    pub fn note(&mut self, index: usize, offset: u32, buffer: &mut [u8]) {
        if let State::Searching { .. } = self.state {
            let (image, place) = self.probes[index];
            self.table[place].replace(Slot { image, offset, count: 0 }, buffer);
        }
    }

    /// Writes all counts into the buffer, and forgets its records.
    pub fn settle(&mut self, buffer: &mut [u8]) {
        self.table.drain(..).for_each(|mut slot| slot.replace(Slot::EMPTY, buffer));
        self.state = State::Waiting;
    }

    /// Gives the records that it has seen and the repeats that it has found.
    fn start_table(&mut self, slots: usize, buffer: &mut [u8]) -> (usize, usize) {
        self.settle(buffer);
        self.table.reserve(slots);
        prefer_huge_pages(self.table.spare_capacity_mut());
        self.table.resize(slots, Slot::EMPTY);
        (0, 0)
    }
}
