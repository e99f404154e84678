//! The data path against a plain stable sort.

use std::sync::Arc;

use mapmill_engine::{
    BatchBuffer, HashPartitioner, KeyOrder, MapOutput, Merge, Merger, Outlet, ReduceInput, Segment, SegmentWriter,
    SortBuffer, Sorter, Store, export_segment, import_segment,
};
use mapmill_job::{Error, Reporter, Result};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Record = (Vec<u8>, Vec<u8>);

/// Few letters, zeros among them, after prefixes that end around the edges of chunks and of the index.
fn key() -> impl Strategy<Value = Vec<u8>> {
    let prefix = prop_oneof![6 => 0..1usize, 3 => 5..16usize, 1 => 125..131usize];
    let tail = prop_oneof![4 => vec(prop::sample::select(vec![0, 1, b'a', 0xff]), 0..5), 1 => vec(any::<u8>(), 0..20)];
    (prefix, tail).prop_map(|(length, tail)| [vec![b'a'; length], tail].concat())
}

fn maps() -> impl Strategy<Value = Vec<Vec<Record>>> {
    prop_oneof![9 => maps_of_distinct_records(), 1 => maps_of_repeated_records()]
}

/// Keys mostly keep their value, and are many or few. Both lie around the lengths up to which repeats are counted.
fn maps_of_repeated_records() -> impl Strategy<Value = Vec<Vec<Record>>> {
    (any::<u64>(), 1..17u32, 1..8u32).prop_map(|(seed, key_bits, change_bits)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut record = |_| {
            let rarity = random.u32(..=key_bits);
            let key = random.usize(..1 << rarity);
            let value = if random.u32(..1 << change_bits) == 0 { random.usize(..10) } else { key % 9 };
            (format!("{key:\0<0$}", key % 18).into(), vec![0; value])
        };
        [120_000, 5000].map(|count| (0..count).map(&mut record).collect()).into()
    })
}

fn maps_of_distinct_records() -> impl Strategy<Value = Vec<Vec<Record>>> {
    let padding = prop_oneof![200 => 0..8usize, 20 => 100..200usize, 1 => 2000..9000usize];
    vec(vec((key(), padding), 0..900), 0..6).prop_map(|maps| {
        let mut serial = 0u32;
        let mut record = |(key, padding)| {
            serial += 1;
            (key, [&serial.to_be_bytes()[..], &vec![7; padding]].concat())
        };
        maps.into_iter().map(|map| map.into_iter().map(&mut record).collect()).collect()
    })
}

fn sort(records: &[Record], store: &Arc<Store>, writer: &mut SegmentWriter, order: &KeyOrder, parts: u32) -> MapOutput {
    let (mut buffer, mut batch) = (SortBuffer::new(store, false).unwrap(), BatchBuffer::default());
    let mut sorter = Sorter::new(&mut buffer, writer, order, &HashPartitioner, parts);
    for (key, value) in records {
        batch.push_fields(key[..].into(), value[..].into());
        if batch.is_full() {
            batch.flush(&mut sorter).unwrap();
        }
    }
    batch.flush(&mut sorter).unwrap();
    sorter.finish().unwrap()
}

fn describe(key: &[u8], value: &[u8], repeats_key: bool, out: &mut Vec<u8>) {
    out.extend([&key.len().to_be_bytes(), key, &value.len().to_be_bytes(), value, &[repeats_key.into()]].concat());
}

fn describe_merge(merge: &mut Merge, outlet: &mut Outlet<'_>) -> Result<()> {
    while !merge.is_done() {
        describe(&merge.key(), &merge.value(), merge.repeats_key(), &mut outlet.bytes);
        let (start, copies) =
            (outlet.bytes.len(), if merge.key().len().is_multiple_of(2) { merge.skip_copies() } else { 0 });
        if copies > 0 {
            describe(&merge.key(), &merge.value(), true, &mut outlet.bytes);
            outlet.repeat_from(start, copies - 1);
        }
        outlet.flush_if_full()?;
        merge.advance()?;
    }
    Ok(())
}

fn append_to(out: &mut Vec<u8>) -> impl FnMut(&[u8]) -> Result<()> {
    |bytes| {
        out.extend_from_slice(bytes);
        Ok(())
    }
}

fn through_a_stream(segment: Segment, writer: &mut SegmentWriter) -> Segment {
    let (mut stream, records) = (Vec::new(), segment.records());
    assert_eq!(export_segment(segment, &mut stream, "stream").unwrap(), stream.len() as u64);
    let imported = import_segment(&mut &stream[..], stream.len() as u64, writer, "stream").unwrap();
    assert_eq!(imported.records(), records);
    imported
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_partition_comes_out_as_a_stable_sort_gives_it(
        maps in maps(),
        budget_bits in 12..24u32,
        partitions in prop::sample::select(vec![1u32, 1, 2, 5, 300]),
        threads in 1..5usize,
        is_by_length in prop::bool::weighted(0.2),
        is_exported: bool,
    ) {
        let scratch = tempfile::tempdir().unwrap();
        let (store, reporter) = (Store::new(1 << budget_bits, 1, scratch.path()), Arc::<Reporter>::default());
        let by_length = KeyOrder::Custom(Arc::new(|left, right| right.len().cmp(&left.len())));
        let order = &if is_by_length { by_length } else { KeyOrder::Bytes };
        let mut writer = SegmentWriter::new(&store).unwrap();

        let mut segments = vec![Vec::new(); partitions as usize];
        for records in &maps {
            let mut output = sort(records, &store, &mut writer, order, partitions);
            if is_exported {
                let mut merger = Merger { writer: &mut writer, order, combiner: None, reporter: &reporter };
                let merged = merger.merge_partitions(output).unwrap().into_iter();
                output = merged.map(|(partition, it)| (partition, through_a_stream(it, &mut writer))).collect();
            }
            output.into_iter().for_each(|(partition, segment)| segments[partition as usize].push(segment));
        }

        let mut expected = vec![(Vec::new(), None); partitions as usize];
        let mut records = maps.concat();
        records.sort_by_key(|(key, _)| (is_by_length.then_some(std::cmp::Reverse(key.len())), key.clone()));
        for (key, value) in &records {
            let hash = key.iter().fold(1i32, |hash, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()));
            let (bytes, last_key) = &mut expected[(hash & i32::MAX) as usize % partitions as usize];
            describe(key, value, last_key.replace(key) == Some(key), bytes);
        }

        for (segments, (expected, _)) in segments.into_iter().zip(expected) {
            let memory = store.task_bytes() * threads;
            let mut merger = Merger { writer: &mut writer, order, combiner: None, reporter: &reporter };
            let segments = merger.fit(segments, memory, &|_| Ok(())).unwrap();
            let mut actual = Vec::new();
            let input = ReduceInput { segments, order, grouping: None, threads, memory, reporter: &reporter };
            input.read_in_ranges(&describe_merge, &mut append_to(&mut actual)).unwrap();
            prop_assert!(actual == expected);
        }
    }
}

#[test]
fn equal_records_take_little_room_and_all_count() {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::new(64 << 20, 1, scratch.path());
    let records = Vec::from_iter((0..200_000u32).map(|number| (vec![(number % 50) as u8], vec![1])));
    let output = sort(&records, &store, &mut SegmentWriter::new(&store).unwrap(), &KeyOrder::Bytes, 1);
    let [(_, segment)] = &output[..] else { panic!("they fit in one buffer") };
    assert!(segment.records() == 200_000 && segment.bytes() < 50_000, "{}", segment.bytes());
}

fn numbered_records(count: u32) -> Vec<Record> {
    (0..count).map(|number| (number.wrapping_mul(2_654_435_761).to_be_bytes().into(), vec![1; 20])).collect()
}

#[test]
fn a_large_partition_is_merged_in_ranges_on_several_threads() {
    let scratch = tempfile::tempdir().unwrap();
    // Under the smallest, the index has to put several blocks under one entry.
    for budget in [1 << 16, 1 << 20, 64 << 20] {
        let (store, reporter) = (Store::new(budget, 1, scratch.path()), Arc::<Reporter>::default());
        let mut writer = SegmentWriter::new(&store).unwrap();
        let output = sort(&numbered_records(300_000), &store, &mut writer, &KeyOrder::Bytes, 1);
        assert_eq!(writer.take_spilled().0 > 0, budget < 64 << 20);
        let read = |threads| {
            let (segments, mut bytes) = (output.iter().map(|(_, segment)| segment.clone()).collect(), Vec::new());
            let seen = std::sync::Mutex::new(std::collections::HashSet::new());
            let reduce = |merge: &mut Merge, outlet: &mut Outlet<'_>| {
                seen.lock().unwrap().insert(std::thread::current().id());
                describe_merge(merge, outlet)
            };
            let input = ReduceInput {
                segments,
                order: &KeyOrder::Bytes,
                grouping: None,
                threads,
                memory: 8 << 20,
                reporter: &reporter,
            };
            input.read_in_ranges(&reduce, &mut append_to(&mut bytes)).unwrap();
            assert_eq!(seen.into_inner().unwrap().len(), threads);
            bytes
        };
        assert!(read(3) == read(1));
    }
}

#[test]
fn any_changed_or_missing_byte_of_a_stream_is_caught() {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::new(1 << 16, 1, scratch.path());
    let (_, segment) =
        sort(&numbered_records(20), &store, &mut SegmentWriter::new(&store).unwrap(), &KeyOrder::Bytes, 1).remove(0);
    let mut stream = Vec::new();
    export_segment(segment, &mut stream, "stream").unwrap();
    let import = |mut bytes: &[u8]| {
        import_segment(&mut bytes, stream.len() as u64, &mut SegmentWriter::new(&store).unwrap(), "stream")
    };
    assert_eq!(import(&stream).unwrap().records(), 20);
    for at in 0..stream.len() {
        let mut damaged = stream.clone();
        damaged[at] ^= 0x10;
        assert!(import(&damaged).is_err() && import(&stream[..at]).is_err(), "byte {at}");
    }
    // A length that the stream cannot hold is refused before any room is made for it.
    stream[3] = 0x7f;
    let import =
        import_segment(&mut &stream[..], stream.len() as u64, &mut SegmentWriter::new(&store).unwrap(), "stream");
    assert!(matches!(import, Err(Error::Damaged(_))));
}

#[test]
#[cfg(target_os = "linux")]
fn a_damaged_spill_file_fails_the_merge() {
    use std::os::unix::fs::FileExt;

    let scratch = tempfile::tempdir().unwrap();
    let store = Store::new(1 << 16, 1, scratch.path());
    let output = sort(&numbered_records(5000), &store, &mut SegmentWriter::new(&store).unwrap(), &KeyOrder::Bytes, 1);
    // The file has no name, so reach it through its descriptor.
    let mut descriptors = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let spill = descriptors.find(|path| path.read_link().is_ok_and(|target| target.starts_with(scratch.path())));
    std::fs::File::options().write(true).open(spill.unwrap()).unwrap().write_all_at(b"damage", 50_000).unwrap();

    let segments = output.into_iter().map(|(_, segment)| segment).collect();
    let input = ReduceInput {
        segments,
        order: &KeyOrder::Bytes,
        grouping: None,
        threads: 1,
        memory: 1 << 20,
        reporter: &Arc::default(),
    };
    assert!(matches!(input.read_in_ranges(&describe_merge, &mut |_| Ok(())), Err(Error::Damaged(_))));
}
