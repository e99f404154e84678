//! Counts words.

use mapmill::{ByteLines, Emitter, Job};

pub const JOB: Job = Job::new("wordcount", |_| {
    Ok(mapmill::read(ByteLines)
        .map(|line, out: &mut Emitter<[u8], u64>| {
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            words.try_for_each(|word| out.emit(word, 1))
        })
        .combine(|sum, count| *sum += count)
        .reduce(|word, counts, out: &mut Emitter<[u8], u64>| out.emit(word, counts.sum::<u64>()))
        .write_text())
});
