//! Merges sorted segments into one stream, with a loser tree and offset-value coding (Conner, 1977).
//!
//! Each node holds the loser of its match as one number: how far its key agrees with the key that beat it, the chunk
//! at which it first differs, and its segment. All nodes on the way up from the last winner lost to that winner, so
//! comparing their numbers compares their keys, however long a prefix the keys share. It also tells, for nothing,
//! when a key equals the one before. Equal keys leave in the order of their segments.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mapmill_job::{Phase, Reporter, Result};

use crate::cursor::{Cursor, KeyRange, Step};
use crate::field::{CHUNK_BYTES, continues};
use crate::heavy_keys::KeyWatch;
use crate::segment::Extent;
use crate::{Field, InOrder, KeyOrder, Segment};

/// A clear top bit, a code in the next 95, and a cursor's index in the low 32.
type Node = u128;

const SAME_KEY: Node = 0;
const EXHAUSTED: Node = Node::MAX >> 33 << 32;
/// Offsets count down from here: the further a key agrees with the one that beat it, the earlier it comes.
const OFFSET_ZERO: u32 = i32::MAX as u32 - 1;
/// With a custom order all keys have this code, so that every match is a tie for the comparator to break.
const UNCODED: Node = 1 << 32;

#[inline(always)]
fn code(offset: usize, chunk: u64) -> Node {
    Node::from(OFFSET_ZERO - offset as u32) << 96 | Node::from(chunk) << 32
}

#[inline(always)]
fn cursor_of(node: Node) -> usize {
    node as u32 as usize
}

#[inline(always)]
fn code_of(node: Node) -> Node {
    node & EXHAUSTED
}

/// The first offset from `offset` at which two keys differ, and their chunks there, or `None` if they are equal.
#[inline(always)]
fn first_difference(left: Field<'_>, right: Field<'_>, mut offset: usize) -> Option<(usize, u64, u64)> {
    loop {
        let (left, right) = (left.chunk(offset), right.chunk(offset));
        if left != right {
            return Some((offset, left, right));
        }
        if !continues(left) {
            return None;
        }
        offset += CHUNK_BYTES;
    }
}

/// A position in the merged stream. It starts at the first record.
pub struct Merge {
    /// For what its reader writes beside its output.
    pub in_order: InOrder,
    cursors: Vec<Cursor>,
    losers: Vec<Node>,
    winner: Node,
    order: KeyOrder,
    repeats_key: bool,
    /// Keeps the last key while its block is replaced.
    previous_key: Vec<u8>,
    /// Records to go before progress is reported.
    countdown: u64,
    stride: u64,
    reporter: Arc<Reporter>,
    share: Option<Arc<ReduceShare>>,
    watch: KeyWatch,
}

/// How much of a partition its reducer has passed, over all its ranges.
pub(crate) struct ReduceShare {
    pub passed: AtomicU64,
    pub total: u64,
}

impl Merge {
    /// Merges whole segments. It gives `reporter` signs of life, and fails once that says to stop.
    pub fn new(segments: Vec<Segment>, order: &KeyOrder, reporter: &Arc<Reporter>) -> Result<Self> {
        let extents = segments.into_iter().map(|segment| segment.extents).collect();
        Self::of_range(extents, &KeyRange::default(), order, reporter, None)
    }

    pub(crate) fn of_range(
        segments: Vec<Vec<Extent>>,
        range: &KeyRange,
        order: &KeyOrder,
        reporter: &Arc<Reporter>,
        share: Option<Arc<ReduceShare>>,
    ) -> Result<Self> {
        let mut cursors = Vec::with_capacity(segments.len());
        for extents in segments {
            let mut cursor = Cursor::new(extents, range.clone());
            if cursor.next_block()? {
                cursors.push(cursor);
            }
        }
        let stride = share.as_ref().map_or(u64::MAX, |share| share.total / 1000).clamp(1, 4096);
        let mut merge = Self {
            in_order: InOrder::default(),
            losers: vec![EXHAUSTED; cursors.len()],
            cursors,
            winner: EXHAUSTED,
            order: order.clone(),
            repeats_key: false,
            previous_key: Vec::new(),
            countdown: stride,
            stride,
            reporter: Arc::clone(reporter),
            share,
            watch: KeyWatch::default(),
        };
        if !merge.cursors.is_empty() {
            merge.winner = merge.play_subtree(1);
        }
        Ok(merge)
    }

    /// Whether the last record has been passed.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.winner >= EXHAUSTED
    }

    /// The current key.
    #[inline(always)]
    pub fn key(&self) -> Field<'_> {
        self.cursors[cursor_of(self.winner)].key()
    }

    /// The current value.
    #[inline(always)]
    pub fn value(&self) -> Field<'_> {
        self.cursors[cursor_of(self.winner)].value()
    }

    /// Whether there is a current record, and its key has the same bytes as the one before.
    #[inline(always)]
    pub fn repeats_key(&self) -> bool {
        self.repeats_key
    }

    /// Moves to the next record.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        self.countdown -= 1;
        if self.countdown == 0 || self.reporter.is_due() {
            self.report_progress()?;
        }
        let index = cursor_of(self.winner);
        let cursor = &mut self.cursors[index];
        match (cursor.step(), &self.order) {
            (Step::SameKey, _) => self.repeats_key = true,
            (Step::NewKey(start, length), KeyOrder::Bytes) => {
                let code = code_after(Field::within(&cursor.frame, start, length), cursor.key());
                self.replay(code | index as Node);
            }
            (step, _) => self.advance_slowly(step)?,
        }
        Ok(())
    }

    /// Passes over some of the copies of the current record that follow it, and says how many.
    #[inline(always)]
    pub fn skip_copies(&mut self) -> usize {
        let cursor = &mut self.cursors[cursor_of(self.winner)];
        cursor.look_for_copies();
        let skipped = cursor.copies.min(self.countdown as usize - 1);
        (cursor.copies, self.countdown) = (cursor.copies - skipped, self.countdown - skipped as u64);
        skipped
    }

    #[cold]
    pub(crate) fn report_progress(&mut self) -> Result<()> {
        let records = self.stride - std::mem::replace(&mut self.countdown, self.stride);
        let Some(share) = &self.share else { return self.reporter.alive() };
        if !self.is_done() {
            let cursor = &self.cursors[cursor_of(self.winner)];
            self.watch.look((&cursor.key(), &cursor.value()), records, share.total, &self.reporter);
        }
        let passed = share.passed.fetch_add(records, Relaxed) + records;
        self.reporter.advance(Phase::Reduce, passed as f64 / share.total as f64)
    }

    #[cold]
    fn advance_slowly(&mut self, step: Step) -> Result<()> {
        let index = cursor_of(self.winner);
        let cursor = &mut self.cursors[index];
        self.previous_key.clear();
        let has_record = if let Step::NewKey(start, length) = step {
            self.previous_key.extend_from_slice(&cursor.frame[start..start + length]);
            true
        } else {
            self.previous_key.extend_from_slice(&cursor.key());
            cursor.next_block()?
        };
        let code = match self.order {
            _ if !has_record => EXHAUSTED,
            KeyOrder::Bytes => code_after(self.previous_key[..].into(), cursor.key()),
            KeyOrder::Custom(_) => UNCODED,
        };
        self.replay(code | index as Node);
        if code_of(self.winner) == UNCODED {
            self.repeats_key = *self.key() == *self.previous_key;
        }
        Ok(())
    }

    #[inline(always)]
    fn replay(&mut self, mut winner: Node) {
        let mut position = (self.losers.len() + cursor_of(winner)) / 2;
        while position > 0 {
            (winner, self.losers[position]) = self.play(winner, self.losers[position]);
            position /= 2;
        }
        self.winner = winner;
        self.repeats_key = code_of(winner) == SAME_KEY;
    }

    fn play_subtree(&mut self, position: usize) -> Node {
        if let Some(index) = position.checked_sub(self.cursors.len()) {
            let code = match self.order {
                KeyOrder::Bytes => code(0, self.cursors[index].key().chunk(0)),
                KeyOrder::Custom(_) => UNCODED,
            };
            return code | index as Node;
        }
        let (left, right) = (self.play_subtree(2 * position), self.play_subtree(2 * position + 1));
        let winner;
        (winner, self.losers[position]) = self.play(left, right);
        winner
    }

    /// The winner and the loser.
    #[inline(always)]
    fn play(&self, left: Node, right: Node) -> (Node, Node) {
        // Who wins is a coin toss, so this must not become a branch, as `min` and `max` do.
        let gap = left.wrapping_sub(right);
        let gap_if_negative = gap & (gap as i128 >> 127) as Node;
        let (winner, loser) = (right.wrapping_add(gap_if_negative), left.wrapping_sub(gap_if_negative));
        if code_of(left ^ right) == 0 { self.break_tie(winner, loser) } else { (winner, loser) }
    }

    /// Decides between equal codes, of which `earlier` has the earlier segment.
    #[inline(never)]
    fn break_tie(&self, earlier: Node, later: Node) -> (Node, Node) {
        let recoded = |node: Node, code: Node| code | cursor_of(node) as Node;
        let key = |node: Node| self.cursors[cursor_of(node)].key();
        match code_of(earlier) {
            SAME_KEY | EXHAUSTED => (earlier, later),
            UNCODED if self.order.compare(&key(earlier), &key(later)).is_gt() => (later, earlier),
            UNCODED => (earlier, later),
            tied if !continues((tied >> 32) as u64) => (earlier, recoded(later, SAME_KEY)),
            tied => {
                let offset = (OFFSET_ZERO - (tied >> 96) as u32) as usize + CHUNK_BYTES;
                match first_difference(key(earlier), key(later), offset) {
                    None => (earlier, recoded(later, SAME_KEY)),
                    Some((offset, first, second)) if first < second => (earlier, recoded(later, code(offset, second))),
                    Some((offset, first, _)) => (later, recoded(earlier, code(offset, first))),
                }
            }
        }
    }
}

#[inline(always)]
fn code_after(previous: Field<'_>, key: Field<'_>) -> Node {
    first_difference(previous, key, 0).map_or(SAME_KEY, |(offset, _, chunk)| code(offset, chunk))
}
