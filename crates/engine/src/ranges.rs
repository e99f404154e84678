//! The last merge of a partition, on several cores.
//!
//! Threads take ranges of keys in turn and make bytes of each, and the caller's thread passes those on in order. Each
//! thread's queue is bounded, so one enormous key slows this down but does not fill memory.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread;

use mapmill_job::{Counter, Error, IoContext, Reporter, Result, STACK_BYTES, overlap_on};

use crate::cursor::KeyRange;
use crate::key_ranges::{Grouping, RangeInput, bound_after_first_group, choose_bounds, cut_at};
use crate::map_output::read_memory;
use crate::merge::ReduceShare;
use crate::outlet::PIECE_BYTES;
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
    /// Groups that a range must not cut. All keys of a group must be the same as each other by this.
    pub grouping: Option<&'a Grouping>,
    /// The cores that this task may use.
    pub threads: usize,
    /// The memory that it may use.
    pub memory: usize,
    /// Gets progress, and the count of records.
    pub reporter: &'a Arc<Reporter>,
}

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
        let ranges = self.into_ranges(threads, range_bytes)?;
        let (range_count, range_bytes) = (ranges.len(), range_bytes as usize);
        let piece_bytes = PIECE_BYTES.min(range_bytes);
        let mut shares: Vec<Vec<RangeInput>> = (0..threads).map(|_| Vec::new()).collect();
        ranges.into_iter().enumerate().for_each(|(index, range)| shares[index % threads].push(range));

        thread::scope(|scope| {
            let (mut queues, mut workers) = (Vec::new(), Vec::new());
            for share in shares {
                let (pieces, received) = sync_channel(2 * range_bytes.div_ceil(piece_bytes));
                let (give_back, spares) = channel();
                let sender = PieceSender { queue: Queue { pieces, piece_bytes }, spares };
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

    fn into_ranges(self, threads: usize, range_bytes: u64) -> Result<Vec<RangeInput>> {
        let ranges = cut_at(&self.segments, choose_bounds(&self.segments, range_bytes / self.expansion()));
        let Some(same) = self.grouping else { return Ok(ranges) };
        let bounds = overlap_on(threads, &ranges[1..], |(range, extents)| {
            bound_after_first_group(Merge::of_range(extents.clone(), range, self.order, self.reporter, None)?, same)
        })?;
        Ok(cut_at(&self.segments, bounds.into_iter().flatten().collect()))
    }

    fn start(&self) -> Option<Arc<ReduceShare>> {
        self.reporter.count(Counter::ReduceInputRecords, self.records());
        Some(Arc::new(ReduceShare { passed: 0.into(), total: self.records() }))
    }

    fn stored_bytes(&self) -> u64 {
        self.segments.iter().map(Segment::bytes).sum()
    }

    /// How much more work the segments are than their size suggests: a repeated record takes hardly any room.
    fn expansion(&self) -> u64 {
        (4 * self.records() / self.stored_bytes().max(1)).max(1)
    }

    /// The number of threads and the expanded size of a range, unless ranges would not pay.
    fn plan(&self) -> Option<(usize, u64)> {
        let bytes = self.stored_bytes() * self.expansion();
        let extents: usize = self.segments.iter().map(|segment| segment.extents.len()).sum();
        let needed = read_memory(&self.segments);
        // At each end of a range, about one extent of every segment is searched, and those on disk are read twice.
        let edge_bytes = self.segments.len() as u64 * (self.stored_bytes() / extents.max(1) as u64);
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
    Errand(Box<dyn FnOnce() -> Result<()> + Send>),
    EndOfRange,
    Failed(Error),
}

/// A thread's end of its queue.
#[derive(Clone)]
struct Queue {
    pieces: SyncSender<Piece>,
    piece_bytes: usize,
}

impl Queue {
    /// `bytes` is how much the piece holds.
    fn send(&self, piece: Piece, bytes: usize) -> Result<()> {
        let ballast = (1..bytes / self.piece_bytes).map(|_| Piece::Ballast);
        [piece].into_iter().chain(ballast).try_for_each(|it| self.pieces.send(it).map_err(|_| Error::Killed))
    }
}

/// Lets the reducer of a range do things in the order in which one run over the whole partition would.
#[derive(Clone, Default)]
pub struct InOrder(Option<Queue>);

impl InOrder {
    /// Runs `errand` after those of all earlier ranges, perhaps on another thread. `bytes` is how much it holds.
    pub fn run(&self, bytes: usize, errand: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        match &self.0 {
            Some(queue) => queue.send(Piece::Errand(Box::new(errand)), bytes),
            None => errand(),
        }
    }
}

struct PieceSender {
    queue: Queue,
    spares: Receiver<Vec<u8>>,
}

impl PieceSender {
    fn reduce_each(&self, mut merges: impl Iterator<Item = Result<Merge>>, reduce: &RangeReducer<'_>) {
        let pass_on = &mut |bytes: &mut Vec<u8>| self.send_bytes(bytes);
        let mut outlet = Outlet::new(self.queue.piece_bytes, pass_on);
        let reduced = merges.try_for_each(|merge| {
            let mut merge = merge?;
            merge.in_order = InOrder(Some(self.queue.clone()));
            reduce(&mut merge, &mut outlet)?;
            merge.report_progress()?;
            outlet.flush()?;
            self.queue.send(Piece::EndOfRange, 0)
        });
        let _ = reduced.or_else(|error| self.queue.send(Piece::Failed(error), 0));
    }

    fn send_bytes(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let spare = self.spares.try_recv().unwrap_or_else(|_| Vec::with_capacity(self.queue.piece_bytes * 9 / 8));
        let length = bytes.len();
        self.queue.send(Piece::Bytes(std::mem::replace(bytes, spare)), length)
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
            Piece::Errand(errand) => errand()?,
            Piece::EndOfRange => return Ok(()),
            Piece::Failed(error) => return Err(error),
        }
    }
}
