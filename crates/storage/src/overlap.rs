//! Many small jobs on files at once, so that their waits overlap.

use std::panic::resume_unwind;
use std::thread;

const MOST_THREADS: usize = 32;
/// A thread is not worth starting for fewer.
const LEAST_SHARE: usize = 8;

/// Runs `work` on each item, and gives the results in order or the first error.
pub fn overlap<T: Sync, R: Send, E: Send>(items: &[T], work: impl Fn(&T) -> Result<R, E> + Sync) -> Result<Vec<R>, E> {
    let work = |share: &[T]| share.iter().map(&work).collect::<Result<Vec<_>, _>>();
    let mut shares = items.chunks(items.len().div_ceil(MOST_THREADS).max(LEAST_SHARE));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        let mut results = work(own)?;
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(results)
    })
}
