//! Random jobs equal a plain in-memory model, at every split size, thread count and memory budget.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use mapmill::{Counter, Emitter, FinishedJob, Job, JobInfo, Lines, Mapper, Pipeline, Result};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Shape {
    has_combiner: bool,
    is_descending: bool,
    is_total_order: bool,
    /// Picks how long each map dawdles, and so the order in which their outputs arrive, and which ones fail once.
    chaos: u32,
}

/// Emits each word of a line with the line's number.
struct Words {
    fails: bool,
}

impl Mapper<str> for Words {
    type Key = str;
    type Value = String;

    fn map(&mut self, line: &str, out: &mut Emitter<str, String>) -> Result<()> {
        let (number, words) = line.split_once(':').unwrap();
        out.count("test", "lines", 1);
        words.split(' ').try_for_each(|word| out.emit(word, number))
    }

    fn cleanup(&mut self, _: &mut Emitter<str, String>) -> Result<()> {
        anyhow::ensure!(!self.fails, "planned failure");
        Ok(())
    }
}

fn concatenate(job: &JobInfo) -> Result<Pipeline> {
    let shape: Shape = job.parameter("shape")?;
    let mut flow = mapmill::read(Lines).map_with(move |task| {
        let dice = shape.chaos.rotate_left(task.attempt().task.index * 5);
        std::thread::sleep(Duration::from_micros(u64::from(dice % 4) * 300));
        Ok(Words { fails: task.attempt().number == 0 && dice.is_multiple_of(7) })
    });
    if shape.has_combiner {
        flow = flow.combine(|earlier, later| earlier.push_str(&later));
    }
    if shape.is_descending {
        flow = flow.sort_by(|left, right| right.cmp(left));
    }
    if shape.is_total_order {
        flow = flow.total_order();
    }
    let reduced = flow.reduce(move |word, numbers, out: &mut Emitter<str, str>| {
        let fails = out.task().attempt().number == 0 && shape.chaos.is_multiple_of(3) && word.len() > 1;
        anyhow::ensure!(!fails, "planned failure");
        out.emit(word, numbers.collect::<String>())
    });
    Ok(reduced.write_text())
}

const CONCATENATE: Job = Job::new("concatenate", concatenate);

fn read_parts(job: &FinishedJob) -> Vec<Vec<String>> {
    let lines = |part| std::fs::read_to_string(part).unwrap().lines().map(str::to_owned).collect();
    job.parts().unwrap().iter().map(lines).collect()
}

fn hadoop_partition(key: &str, reducers: u32) -> usize {
    let hash = key.bytes().fold(1i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(i32::from(byte as i8)));
    (hash & i32::MAX) as usize % reducers as usize
}

fn word() -> impl Strategy<Value = String> {
    let stem = prop::sample::select(vec!["", "", "", "é", "http://example.com/a/long/shared/prefix/"]);
    (stem, prop_oneof![0..5u32, 0..3000u32]).prop_map(|(stem, number)| format!("{stem}{number}"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_arrive_once_each_and_in_input_order(
        files in vec(vec(vec(word(), 1..8), 0..300), 1..4),
        split_size in prop_oneof![300..3000u64, 3000..100_000u64],
        cores in 1..6u32,
        budget_bits in 12..25u32,
        reducers in 1..5u32,
        shape in any::<(bool, bool, bool, u32)>().prop_map(|(has_combiner, is_descending, is_total_order, chaos)| {
            Shape { has_combiner, is_descending, is_total_order, chaos }
        }),
    ) {
        let directory = tempfile::tempdir().unwrap();
        let (mut model, mut line_count) = (BTreeMap::<&str, String>::new(), 0);
        for (index, lines) in files.iter().enumerate() {
            let mut text = String::new();
            for words in lines {
                line_count += 1;
                text += &format!("{line_count},:{}\n", words.join(" "));
                words.iter().for_each(|word| *model.entry(word).or_default() += &format!("{line_count},"));
            }
            std::fs::write(directory.path().join(index.to_string()), text).unwrap();
        }

        let submission = CONCATENATE.submission().input(directory.path()).parameter("shape", shape).attempts(2);
        let submission = submission.split_size(split_size).set("mapmill.cores", cores).memory(1 << budget_bits);
        let job = submission.reducers(reducers).run().unwrap();

        let mut sorted: Vec<_> = model.iter().collect();
        if shape.is_descending {
            sorted.reverse();
        }
        let mut expected = vec![Vec::new(); reducers as usize];
        for (word, numbers) in sorted {
            let part = if shape.is_total_order { 0 } else { hadoop_partition(word, reducers) };
            expected[part].push(format!("{word}\t{numbers}"));
        }
        let parts = read_parts(&job);
        prop_assert_eq!(parts.len(), expected.len());
        match shape.is_total_order {
            true => prop_assert_eq!(&parts.concat(), &expected[0]),
            false => prop_assert_eq!(parts, expected),
        }
        let (counters, words) = (job.counters(), files.iter().flatten().flatten().count() as u64);
        prop_assert_eq!(counters.user("test", "lines"), line_count);
        prop_assert_eq!(counters.get(Counter::MapOutputRecords), words);
        prop_assert_eq!(counters.get(Counter::ReduceInputGroups), model.len() as u64);
        prop_assert!(counters.get(Counter::SpilledRecords) > 0 || budget_bits > 12 || words < 1000);
    }
}

const COUNT: Job = Job::new("count", |_| {
    Ok(mapmill::read(Lines)
        .map(|line, out: &mut Emitter<u64, u64>| {
            let (count, distinct) = line.split_once(' ').unwrap();
            let distinct: u64 = distinct.parse()?;
            (0..count.parse()?).try_for_each(|number: u64| out.emit(number % distinct, 1))
        })
        .combine(|sum, count| *sum += count)
        .write_bytes(|_, sum, file| Ok(writeln!(file, "{sum}")?)))
});

#[test]
fn the_combiner_folds_repeated_keys_and_steps_aside_for_distinct_ones() {
    let input = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    for (distinct, line) in [(1000, "600\n"), (600_000, "1\n")] {
        std::fs::write(&input, format!("600000 {distinct}\n")).unwrap();
        let job = COUNT.submission().input(&input).run().unwrap();
        assert!(std::fs::read_to_string(&job.parts().unwrap()[0]).unwrap() == line.repeat(distinct));
        assert_eq!(job.counters().get(Counter::ReduceInputRecords), distinct as u64);
        assert_eq!(job.counters().get(Counter::CombineInputRecords) == 600_000, distinct == 1000);
    }
}

#[test]
fn values_keep_their_order_when_the_combiner_steps_aside() {
    const TWICE: Job = Job::new("twice", |_| {
        Ok(mapmill::read(Lines)
            .map(|line, out: &mut Emitter<u32, str>| (0..300_000).try_for_each(|key: u32| out.emit(key, line)))
            .combine(|earlier, later| earlier.push_str(&later))
            .write_bytes(|_, joined, file| Ok(file.write_all(joined.as_bytes())?)))
    });
    let input = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    std::fs::write(&input, "a\nb\n").unwrap();
    assert!(read_parts(&TWICE.submission().input(&input).run().unwrap()) == [["ab".repeat(300_000)]]);
}

#[test]
fn without_a_reducer_the_combiner_folds_each_key_to_the_end() {
    let input = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    std::fs::write(&input, "20 2\n".repeat(5)).unwrap();
    assert_eq!(read_parts(&COUNT.submission().input(&input).split_size(5).run().unwrap()), [["50", "50"]]);
}

#[test]
fn one_keys_values_can_far_exceed_memory() {
    const ONE_KEY: Job = Job::new("one key", |_| {
        Ok(mapmill::read(Lines)
            .map(|_, out: &mut Emitter<(), (u64, String)>| {
                (0..200_000).try_for_each(|it: u64| out.emit((), (it, "padding")))
            })
            .reduce(|(), values, out: &mut Emitter<usize, ()>| {
                out.emit(values.zip(0..).filter(|((number, _), place)| number == place).count(), ())
            })
            .write_text())
    });
    let input = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    std::fs::write(&input, "go\n").unwrap();
    let job = ONE_KEY.submission().input(&input).memory(64 << 10).run().unwrap();
    assert_eq!(read_parts(&job), [["200000"]]);
    assert!(job.counters().get(Counter::SpilledBytes) > 30 * (64 << 10));
}
