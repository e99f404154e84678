//! The last merge of a partition, on several cores.
//!
//! The segments' sparse indexes cut the partition into many ranges of keys. Threads take the ranges in turn and
//! turn each into bytes, and the caller's thread passes those on in order. Each thread's queue is bounded, so one
//! enormous key slows this down but does not fill memory.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread;

use mapmill_job::{Counter, Error, IoContext, Reporter, Result, STACK_BYTES};

use crate::cursor::KeyRange;
use crate::map_output::read_memory;
use crate::merge::ReduceShare;
use crate::outlet::PIECE_BYTES;
use crate::segment::Extent;
use crate::{KeyOrder, Merge, Outlet, Segment};

const SMALLEST_RANGE: u64 = 256 << 10;
/// Small enough that a range's output is still in the cache when its turn comes.
const USUAL_RANGE: u64 = 4 << 20;

/// Reads a merge to its end, and writes bytes.
pub type RangeReducer<'a> = dyn Fn(&mut Merge, &mut Outlet<'_>) -> Result<()> + Sync + 'a;

/// A partition that is ready for its last merge.
pub struct ReduceInput<'a> {
    /// Its segments, in input order.
    pub segments: Vec<Segment>,
    /// The order of their keys.
    pub order: &'a KeyOrder,
    /// The cores that this task may use.
    pub threads: usize,
    /// The memory that it may use.
    pub memory: usize,
    /// Gets progress, and the count of records.
    pub reporter: &'a Arc<Reporter>,
}

/// One range of keys, with the extents of each segment that can hold them.
type RangeInput = (KeyRange, Vec<Vec<Extent>>);

impl ReduceInput<'_> {
    /// The number of records.
    pub fn records(&self) -> u64 {
        self.segments.iter().map(Segment::records).sum()
    }

    /// Runs `reduce` once over the whole partition, on this thread.
    pub fn read_whole<T>(self, reduce: impl FnOnce(&mut Merge) -> Result<T>) -> Result<T> {
        let share = self.start();
        let extents = self.segments.into_iter().map(|segment| segment.extents).collect();
        let mut merge = Merge::of_range(extents, &KeyRange::default(), self.order, self.reporter, share)?;
        let value = reduce(&mut merge)?;
        merge.report_progress().map(|()| value)
    }

    /// Runs `reduce` on ranges of keys, and gives `sink` the same bytes as one run over the whole would.
    pub fn read_in_ranges(self, reduce: &RangeReducer<'_>, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Some((threads, range_bytes)) = self.plan() else {
            return self.read_whole(|merge| Outlet::drain_to(sink, |outlet| reduce(merge, outlet)));
        };
        let (progress, order, reporter) = (&self.start(), self.order, self.reporter);
        let ranges = cut_into_ranges(self.segments, range_bytes);
        let (range_count, range_bytes) = (ranges.len(), range_bytes as usize);
        let piece_bytes = PIECE_BYTES.min(range_bytes);
        let mut shares: Vec<Vec<RangeInput>> = (0..threads).map(|_| Vec::new()).collect();
        ranges.into_iter().enumerate().for_each(|(index, range)| shares[index % threads].push(range));

        thread::scope(|scope| {
            let (mut queues, mut workers) = (Vec::new(), Vec::new());
            for share in shares {
                let (pieces, received) = sync_channel(2 * range_bytes.div_ceil(piece_bytes));
                let (give_back, spares) = channel();
                let sender = PieceSender { pieces, spares, piece_bytes };
                let merges = share
                    .into_iter()
                    .map(move |(range, extents)| Merge::of_range(extents, &range, order, reporter, progress.clone()));
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                let worker = builder.spawn_scoped(scope, move || sender.reduce_each(merges, reduce));
                workers.push(worker.cannot(|| "start a thread".into())?);
                queues.push((received, give_back));
            }
            let result =
                queues.iter().cycle().take(range_count).try_for_each(|(pieces, give_back)| {
                    pass_range_on(pieces, sink, |spare| drop(give_back.send(spare)))
                });
            drop(queues);
            workers.into_iter().for_each(|worker| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
            result
        })
    }

    fn start(&self) -> Option<Arc<ReduceShare>> {
        self.reporter.count(Counter::ReduceInputRecords, self.records());
        Some(Arc::new(ReduceShare { passed: 0.into(), total: self.records() }))
    }

    /// The number of threads and the size of a range, unless ranges would not pay.
    fn plan(&self) -> Option<(usize, u64)> {
        let bytes: u64 = self.segments.iter().map(Segment::bytes).sum();
        let extents: usize = self.segments.iter().map(|segment| segment.extents.len()).sum();
        let needed = read_memory(&self.segments);
        // At each end of a range, about one extent of every segment is searched, and those on disk are read twice.
        let edge_bytes = self.segments.len() as u64 * (bytes / extents.max(1) as u64);
        // Each thread reads from every segment, so memory may be enough for only some of the cores.
        (2..=self.threads).rev().filter(|_| matches!(self.order, KeyOrder::Bytes)).find_map(|threads| {
            let largest = ((self.memory / threads).checked_sub(needed)? / 3) as u64;
            let wanted = (bytes / (4 * threads as u64)).clamp(SMALLEST_RANGE, USUAL_RANGE).max(8 * edge_bytes);
            let range_bytes = wanted.min(largest).min(bytes / threads as u64);
            (range_bytes >= edge_bytes.max(SMALLEST_RANGE.min(largest)).max(1)).then_some((threads, range_bytes))
        })
    }
}

enum Piece {
    Bytes(Vec<u8>),
    /// Takes up the room in the queue that an oversized piece deserves.
    Ballast,
    EndOfRange,
    Failed(Error),
}

/// A thread's end of its queue.
struct PieceSender {
    pieces: SyncSender<Piece>,
    spares: Receiver<Vec<u8>>,
    piece_bytes: usize,
}

impl PieceSender {
    fn reduce_each(&self, mut merges: impl Iterator<Item = Result<Merge>>, reduce: &RangeReducer<'_>) {
        let pass_on = &mut |bytes: &mut Vec<u8>| self.send_bytes(bytes);
        let mut outlet = Outlet::new(self.piece_bytes, pass_on);
        let reduced = merges.try_for_each(|merge| {
            let mut merge = merge?;
            reduce(&mut merge, &mut outlet)?;
            merge.report_progress()?;
            outlet.flush()?;
            self.send(Piece::EndOfRange)
        });
        let _ = reduced.or_else(|error| self.send(Piece::Failed(error)));
    }

    fn send_bytes(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let spare = self.spares.try_recv().unwrap_or_else(|_| Vec::with_capacity(self.piece_bytes * 9 / 8));
        let weight = bytes.len() / self.piece_bytes;
        self.send(Piece::Bytes(std::mem::replace(bytes, spare)))?;
        (1..weight).try_for_each(|_| self.send(Piece::Ballast))
    }

    fn send(&self, piece: Piece) -> Result<()> {
        self.pieces.send(piece).map_err(|_| Error::Killed)
    }
}

fn pass_range_on(
    pieces: &Receiver<Piece>,
    sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    recycle: impl Fn(Vec<u8>),
) -> Result<()> {
    loop {
        // A queue closes early only when its thread panics, and joining that thread tells why.
        match pieces.recv().map_err(|_| Error::Killed)? {
            Piece::Bytes(bytes) if bytes.capacity() > 4 * PIECE_BYTES => sink(&bytes)?,
            Piece::Bytes(bytes) => sink(&bytes).map(|()| recycle(bytes))?,
            Piece::Ballast => {}
            Piece::EndOfRange => return Ok(()),
            Piece::Failed(error) => return Err(error),
        }
    }
}

/// Ranges of about `range_bytes` each. No key is in two of them.
fn cut_into_ranges(segments: Vec<Segment>, range_bytes: u64) -> Vec<RangeInput> {
    let mut index: Vec<&Extent> = segments.iter().flat_map(|segment| &segment.extents).collect();
    index.sort_by(|left, right| left.first_key.cmp(&right.first_key));
    let (mut bounds, mut bytes) = (vec![None::<Arc<[u8]>>], 0);
    for extent in index {
        if bytes >= range_bytes && bounds.last().is_some_and(|last| last.as_deref() != Some(&extent.first_key)) {
            bounds.push(Some(extent.first_key[..].into()));
            bytes = 0;
        }
        bytes += extent.bytes() as u64;
    }
    bounds.push(None);

    // Bounds are no longer than indexed keys, so cutting a key short never moves it across one.
    let overlapping = |extents: &[Extent], range: &KeyRange| {
        let starting_below = |bound: &Arc<[u8]>| extents.partition_point(|extent| *extent.first_key < **bound);
        let start = range.low.as_ref().map_or(0, starting_below).saturating_sub(1);
        extents[start..range.high.as_ref().map_or(extents.len(), starting_below)].to_vec()
    };
    let ranges = bounds.windows(2).map(|pair| KeyRange { low: pair[0].clone(), high: pair[1].clone() });
    ranges.map(|range| (range.clone(), segments.iter().map(|it| overlapping(&it.extents, &range)).collect())).collect()
}
