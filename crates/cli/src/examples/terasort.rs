//! Sorts the records of the sort benchmark, which have a key of 10 bytes and a value of 90.

use mapmill::{Emitter, HadoopFiles, Job};

pub const RECORD_BYTES: u32 = 100;
pub const KEY_BYTES: usize = 10;

pub const JOB: Job = Job::new("terasort", |_| {
    Ok(mapmill::read(HadoopFiles::fixed_length(RECORD_BYTES))
        .map(|record, out: &mut Emitter<[u8], [u8]>| {
            let (key, value) = record.value().bytes()?.split_at(KEY_BYTES);
            out.emit(key, value)
        })
        .total_order()
        .write_bytes(|key, value, file| {
            file.extend_from_slice(key);
            file.extend_from_slice(value);
            Ok(())
        }))
});
