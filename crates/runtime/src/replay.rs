//! Finds what a map that is replayed had read.

use mapmill_job::{Compression, Error, FileSplit, Replay, Result, Split, SplitSource};

/// Gives the map its own range again, though the job's input may be cut in other places by now.
pub(crate) fn restore_split(Replay { task, input, .. }: &Replay, splits: &mut Vec<Split>) -> Result<()> {
    // A local file that was copied to HDFS went by its URI.
    let Some(input) = input.as_deref().map(|input| input.trim_start_matches("file:")) else { return Ok(()) };
    let index = task.index as usize;
    let candidates = || splits.get(index).into_iter().chain(&*splits);
    let same = candidates().find(|split| split.to_string() == input).cloned();
    let found = same.or_else(|| candidates().find_map(|split| cut_again(split, input)));
    let found =
        found.ok_or_else(|| Error::Input(format!("the input has changed, and no map would now read {input}")))?;
    splits.resize(splits.len().max(index + 1), found.clone());
    splits[index] = found;
    Ok(())
}

/// What is left of the range that `input` names, if `split` is of the same file.
fn cut_again(split: &Split, input: &str) -> Option<Split> {
    let SplitSource::File(file) = &split.source else { return None };
    let (start, end) = input.strip_prefix(&file.name())?.strip_prefix(", bytes ")?.split_once('-')?;
    let range = match file.compression {
        Compression::None | Compression::Bzip2 => start.parse().ok()?..file.version.bytes.min(end.parse().ok()?),
        _ => 0..file.version.bytes,
    };
    let length = range.end.checked_sub(range.start)?;
    let source = SplitSource::File(FileSplit { start: range.start, length, ..file.clone() });
    Some(Split { bytes: length, source, ..split.clone() })
}
