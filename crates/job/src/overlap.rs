//! Works on many items at once.

use std::panic::resume_unwind;
use std::thread;

use crate::STACK_BYTES;

const MOST_THREADS: usize = 32;
/// A thread is not worth starting for fewer.
const LEAST_SHARE: usize = 8;

/// Runs `work` on each item, so that its waits for files overlap, and gives the results in order or the first error.
pub fn overlap<T: Sync, R: Send, E: Send>(items: &[T], work: impl Fn(&T) -> Result<R, E> + Sync) -> Result<Vec<R>, E> {
    overlap_on(items.len().div_ceil(LEAST_SHARE).min(MOST_THREADS), items, work)
}

/// The same, on up to so many threads, of which the caller's is one.
pub fn overlap_on<T: Sync, R: Send, E: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let work = |share: &[T]| share.iter().map(&work).collect::<Result<Vec<_>, _>>();
    let mut shares = items.chunks(items.len().div_ceil(threads.max(1)).max(1));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let start = |share| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || work(share));
        let others: Vec<_> = shares.map(|share| (share, start(share))).collect();
        let mut results = work(own)?;
        for (share, other) in others {
            results.extend(
                other.map_or_else(|_| work(share), |it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))?,
            );
        }
        Ok(results)
    })
}
