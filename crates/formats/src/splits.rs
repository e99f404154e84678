//! Cuts files into splits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use mapmill_job::{Dialect, Error, FileSplit, Header, IoContext, JobSpec, Program, Result, Settings, properties};
use mapmill_storage::{Block, FileSystem};

use crate::delimited::Delimiter;
use crate::{InputFile, InputFormat, layout, sequence_file, text};

/// More than this is a mistake in the settings, and would fill memory with tasks.
pub const MAX_SPLITS: usize = 10_000_000;
const LARGEST_SPLIT: u64 = 128 << 20;

/// How big splits are.
#[derive(Clone, Copy, Debug)]
pub enum SplitRule {
    /// Hadoop's `FileInputFormat.getSplits` from the old API, which streaming uses.
    Hadoop,
    /// By the size of the input alone, so that every machine gives the same result.
    ByInputSize,
    /// As few as keep this many cores evenly busy.
    ForCores(u32),
    /// One for each block, or where there are none, each 128 MiB.
    Blocks,
    /// Hadoop's `CombineFileInputFormat`, which cuts at blocks, and those only to a size that the job sets.
    Combined,
    /// About this many, whatever the settings say.
    Count(u64),
}

impl SplitRule {
    fn split_size(self, spec: &JobSpec, total: u64, block_size: Option<u64>) -> u64 {
        let settings = &spec.settings;
        let pinned = settings.optional(&properties::SPLIT_MAX).map(|size| size.0);
        let size = match self {
            Self::Count(count) => return total.div_ceil(count).max(1),
            Self::Hadoop => {
                let goal = total / settings.get(&properties::MAPS).0.max(1);
                goal.min(block_size.unwrap_or_else(|| settings.get(&properties::LOCAL_BLOCK_SIZE).0))
            }
            // Large enough that starting an interpreter for each costs little.
            Self::ByInputSize => pinned.unwrap_or(total.div_ceil(64).clamp(4 << 20, LARGEST_SPLIT)),
            Self::Combined => return pinned.filter(|&bytes| bytes > 0).unwrap_or(u64::MAX / 2),
            Self::Blocks => pinned.or(block_size).unwrap_or(LARGEST_SPLIT),
            Self::ForCores(cores) => {
                let count = total.div_ceil(LARGEST_SPLIT).max(1).next_multiple_of(cores.into());
                pinned.unwrap_or(total.div_ceil(count).max(1 << 20))
            }
        };
        size.max(settings.get(&properties::SPLIT_MIN).0).max(1)
    }

    /// The multiples of this are where a file must be cut, so that no map reads from two blocks. Splits whose size the
    /// job sets are the same on every file system.
    fn alignment(self, spec: &JobSpec, block_size: Option<u64>) -> Option<u64> {
        let is_free =
            !matches!(self, Self::Hadoop | Self::Count(_)) && spec.settings.optional(&properties::SPLIT_MAX).is_none();
        block_size.filter(|&bytes| {
            matches!(self, Self::Combined) || is_free && bytes >= spec.settings.get(&properties::SPLIT_MIN).0
        })
    }

    /// The length of the next split, when `remaining` bytes are left.
    fn next_length(self, size: u64, remaining: u64) -> u64 {
        const HADOOP_SLOP: f64 = 1.1;
        match self {
            Self::Hadoop if remaining as f64 / size as f64 > HADOOP_SLOP => size,
            Self::Hadoop => remaining,
            Self::Combined if remaining > size && remaining < 2 * size => remaining / 2,
            Self::Combined => remaining.min(size),
            _ => remaining.div_ceil(remaining.div_ceil(size).max(1)),
        }
    }
}

/// What splitting finds out on the way.
#[derive(Default)]
pub struct Findings {
    /// What the user should hear.
    pub notices: Vec<String>,
    /// The rack of each host that holds input.
    pub racks: BTreeMap<String, String>,
}

/// The splits of files in input order, each with the hosts that hold most of it. Even an empty file has one.
pub fn split_files(
    files: &dyn FileSystem,
    inputs: &[InputFile],
    spec: &JobSpec,
    (format, rule): (InputFormat, SplitRule),
    findings: &mut Findings,
) -> Result<Vec<(FileSplit, Vec<String>)>> {
    let total = inputs.iter().map(|input| input.version.bytes).sum();
    let (mut splits, mut unsplit_table) = (Vec::new(), None);
    for (input, layout) in inputs.iter().zip(layout::inspect_all(files, inputs, spec, format)?) {
        let least = if format.is_sequence() && !format.is_combined() { sequence_file::MARK_INTERVAL } else { 1 };
        let size = rule.split_size(spec, total, input.block_size).max(least);
        let alignment = rule.alignment(spec, input.block_size);
        findings.racks.extend(layout.blocks.iter().flat_map(|block| block.replicas.iter().cloned()));
        let whole = FileSplit {
            path: input.path.clone(),
            spooled_from: input.spooled_from.clone(),
            start: 0,
            length: input.version.bytes,
            version: input.version,
            tail_checksum: layout.tail_checksum,
            compression: layout.compression,
            line_ends: layout.line_ends,
            repeat_header: spec.header == Header::Present,
            lines: None,
        };
        let mut is_whole = !layout.is_splittable || spec.whole_files;
        // A mapper that skips its first line would lose a row in every split but the first.
        if !is_whole && whole.is_table() && spec.header == Header::Unknown && spec.dialect() == Dialect::Native {
            is_whole = true;
            unsplit_table = unsplit_table.or((input.version.bytes > size).then_some(input));
        }
        if format == InputFormat::NLine {
            let mut add = |split| (splits.len() < MAX_SPLITS).then(|| splits.push((split, Vec::new())));
            split_by_lines(files, &whole, layout.is_splittable, &spec.settings, &mut add)?;
            continue;
        }
        let mut start = 0;
        loop {
            let remaining = input.version.bytes - start;
            let stretch = alignment.map_or(remaining, |step| remaining.min(step - start % step));
            let length = if is_whole { remaining } else { rule.next_length(size, stretch) };
            splits.push((
                FileSplit { start, length, ..whole.clone() },
                best_hosts(&layout.blocks, start..start + length),
            ));
            if splits.len() > MAX_SPLITS || (!is_whole && remaining / size > MAX_SPLITS as u64) {
                return Err(Error::Invalid(format!("the input makes more than {MAX_SPLITS} splits of {size} bytes")));
            }
            start += length;
            if length == remaining {
                break;
            }
        }
    }
    if let Some(input) = unsplit_table {
        let fix = match spec.program {
            Program::Commands(_) => "pass --header or --no-header",
            Program::Rust { .. } => "call `Submission::header`",
        };
        findings
            .notices
            .push(format!("{} goes whole to one map, in case it has a header; to split it, {fix}", input.name()));
    }
    Ok(splits)
}

/// Hadoop's `NLineInputFormat`. `add` gives `None` when there are too many.
fn split_by_lines(
    files: &dyn FileSystem,
    whole: &FileSplit,
    is_plain: bool,
    settings: &Settings,
    add: &mut dyn FnMut(FileSplit) -> Option<()>,
) -> Result<()> {
    let (count, reading) =
        (u64::from(settings.get(&properties::LINES_PER_MAP).get()), || format!("read {}", whole.name()));
    let delimiter = Delimiter::Line(whole.line_ends);
    let (mut window, _) = text::open_text(files, whole, &delimiter).map(text::into_window).cannot(reading)?;
    let mut begin = 0;
    for first in (0..).step_by(count as usize) {
        let mut lines = 0;
        while lines < count && delimiter.next_record(&mut window).cannot(reading)?.is_some() {
            lines += 1;
        }
        // A split starts at the line end before its first line. Offset 0 cannot stand for that.
        let split = match u64::saturating_sub(begin, 1) {
            _ if lines == 0 => break,
            start if is_plain && begin != 1 => FileSplit { start, length: window.offset - 1 - start, ..whole.clone() },
            _ => FileSplit { lines: Some(first..first + lines), ..whole.clone() },
        };
        add(split)
            .ok_or_else(|| Error::Invalid(format!("the input makes more than {MAX_SPLITS} splits of {count} lines")))?;
        begin = window.offset;
    }
    Ok(())
}

/// Puts neighbours together until they reach the size that the job sets, or if it sets none, all of them.
pub fn combine_splits(
    splits: Vec<(FileSplit, Vec<String>)>,
    settings: &Settings,
) -> Vec<(Vec<FileSplit>, Vec<String>)> {
    let most = settings.optional(&properties::SPLIT_MAX).map(|size| size.0).filter(|&bytes| bytes > 0);
    let (mut groups, mut bytes) = (Vec::<(Vec<_>, _)>::new(), 0);
    for (split, hosts) in splits {
        if groups.is_empty() || most.is_some_and(|most| bytes >= most) {
            groups.push((Vec::new(), hosts));
            bytes = 0;
        }
        bytes += split.length;
        groups.last_mut().expect("one was just made").0.push(split);
    }
    groups
}

/// As many hosts as a block has replicas, starting from the one that holds most of a range.
fn best_hosts(blocks: &[Block], range: Range<u64>) -> Vec<String> {
    let blocks = &blocks[blocks.partition_point(|block| block.range.end <= range.start)..];
    let mut bytes_by_host = BTreeMap::<&str, u64>::new();
    for block in blocks.iter().take_while(|block| block.range.start < range.end) {
        let shared = block.range.end.min(range.end) - block.range.start.max(range.start);
        block.replicas.iter().for_each(|(host, _)| *bytes_by_host.entry(host).or_default() += shared);
    }
    let mut hosts: Vec<_> = bytes_by_host.into_iter().collect();
    hosts.sort_by_key(|&(_, bytes)| Reverse(bytes));
    hosts
        .into_iter()
        .take(blocks.first().map_or(0, |block| block.replicas.len()))
        .map(|(host, _)| host.into())
        .collect()
}
