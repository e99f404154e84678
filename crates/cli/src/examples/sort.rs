//! Sorts lines by the text before their first tab. The shuffle does all the work, so there is no reducer.

use mapmill::{ByteLines, Emitter, Job};

pub const JOB: Job = Job::new("sort", |_| {
    Ok(mapmill::read(ByteLines)
        .map(|line, out: &mut Emitter<[u8], [u8]>| {
            // The tab stays in the value, so that a line without one comes out as it went in.
            let (key, rest) = line.split_at(memchr::memchr(b'\t', line).unwrap_or(line.len()));
            out.emit(key, rest)
        })
        .total_order()
        .write_bytes(|key, rest, file| {
            file.extend_from_slice(key);
            file.extend_from_slice(rest);
            file.push(b'\n');
            Ok(())
        }))
});
