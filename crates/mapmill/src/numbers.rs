//! Input that is made and not read.

use std::ops::Range;

use crate::{InputFormat, InputSplit, Planner, RecordReader, Result, Task};

/// Each number of a range, as a `&u64`, for a job that generates its data. It needs no input path.
///
/// ```
/// use mapmill::{Emitter, Job, Numbers};
///
/// const SQUARES: Job = Job::new("squares", |_| {
///     Ok(mapmill::read(Numbers::new(1..4, 2))
///         .map(|number, out: &mut Emitter<u64, u64>| out.emit(number, number * number))
///         .write_text())
/// });
/// assert_eq!(SQUARES.submission().run()?.text()?, "1\t1\n2\t4\n3\t9\n");
/// # Ok::<(), mapmill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Numbers {
    range: Range<u64>,
    maps: u32,
}

impl Numbers {
    /// The range is shared evenly among so many maps.
    pub fn new(range: Range<u64>, maps: u32) -> Self {
        Self { range, maps: maps.max(1) }
    }
}

/// The reader of [`Numbers`].
pub struct NumberReader {
    rest: Range<u64>,
    count: u64,
    current: u64,
}

impl InputFormat for Numbers {
    type Record = u64;
    type Split = Range<u64>;
    type Reader = NumberReader;

    fn splits(&self, _: &mut Planner<'_>) -> Result<Vec<InputSplit<Range<u64>>>> {
        anyhow::ensure!(self.maps as usize <= mapmill_formats::MAX_SPLITS, "{} maps are too many", self.maps);
        let count = u128::from(self.range.end.saturating_sub(self.range.start));
        let start = |map: u32| self.range.start + (count * u128::from(map)).div_ceil(self.maps.into()) as u64;
        Ok((0..self.maps).map(|map| InputSplit::new(start(map)..start(map + 1), start(map + 1) - start(map))).collect())
    }

    fn open(&self, rest: Range<u64>, _: &Task) -> Result<NumberReader> {
        Ok(NumberReader { count: rest.end - rest.start, rest, current: 0 })
    }
}

impl RecordReader for NumberReader {
    type Record = u64;

    #[inline(always)]
    fn next_record(&mut self) -> Result<Option<&u64>> {
        let Some(number) = self.rest.next() else { return Ok(None) };
        self.current = number;
        Ok(Some(&self.current))
    }

    fn progress(&self) -> f64 {
        1.0 - (self.rest.end - self.rest.start) as f64 / self.count as f64
    }
}
