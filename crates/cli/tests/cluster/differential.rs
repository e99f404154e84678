//! Random streaming jobs give the same on mapmill and on Hadoop's local mode. `PROPTEST_CASES` asks for more of them.
//!
//! mapmill writes each job's input, so this also shows that Hadoop reads its compressed files and SequenceFiles.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::cluster::{Cluster, counter, quoted};
use crate::place::numbers;

const CODECS: &[&str] = &["Default", "Gzip", "BZip2", "Snappy", "Lz4", "ZStandard"];
const WORDS: &[&str] =
    &["", "0", "7", "007", "-3", "10", "-10", "2.5", "2.50", "-0.1", "a", "ab", "B", "é", "語", "x y"];
const COUNTERS: [&str; 5] =
    ["Map input records", "Map output records", "Reduce input groups", "Reduce input records", "Reduce output records"];

/// The options that have a job write with any codec, as text or as any kind of SequenceFile.
fn storage() -> impl Strategy<Value = (String, String)> {
    (option::of(select(CODECS)), option::weighted(0.4, select(&["RECORD", "BLOCK"][..]))).prop_map(|(codec, unit)| {
        let compress = "-Dmapreduce.output.fileoutputformat.compress";
        let codec = codec.map(|it| format!("{compress}=true {compress}.codec=org.apache.hadoop.io.compress.{it}Codec"));
        let settings = codec.unwrap_or_default() + &unit.map(|it| format!(" {compress}.type={it}")).unwrap_or_default();
        (settings, unit.map_or("", |_| "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat").into())
    })
}

/// `-k` options over fields from 2 on, with any of these flags.
fn key_specs(flags: &'static [&'static str]) -> impl Strategy<Value = String> {
    let spec = (2..4u32, option::of(1..3u32), option::of((0..2u32, option::of(1..4u32))), select(flags));
    let character = |number: Option<u32>| number.map(|it| format!(".{it}")).unwrap_or_default();
    let spec = spec.prop_map(move |(field, first, end, flags)| {
        let end = end.map(|(more, last)| format!(",{}{}", field + more, character(last))).unwrap_or_default();
        format!("-k{field}{}{end}{flags} ", character(first))
    });
    vec(spec, 1..3).prop_map(|specs| specs.concat())
}

#[test]
#[ignore = "needs the test cluster's commands"]
fn hadoop_reads_parts_that_were_compressed_in_chunks() {
    let (cluster, text) = (Cluster::new(), numbers(500_000));
    cluster.place.write("text", &text);
    for codec in ["gz", "deflate", "bz2", "snappy", "lz4", "zst"] {
        let job = format!("run --on local -i file://$PWD/text -o file://$PWD/out/{codec} --compress {codec}");
        cluster.shell(&format!("mapmill {job}")).succeeds();
    }
    assert!(cluster.shell("hadoop fs -text \"file://$PWD/out/*/part-*\"").succeeds() == text.repeat(6));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    #[ignore = "needs the test cluster's commands"]
    fn a_random_job_gives_what_hadoop_gives(
        rows in vec((-50..50i32, vec(select(WORDS), 0..4)), 1..400).no_shrink(),
        separator in select(&["\t", ".", ",", "::"][..]),
        key_fields in 1..5usize,
        partition_by in option::of(key_specs(&[""])),
        sort_by in option::of((select(&["", "-k1,1n ", "-k1,1nr "][..]), key_specs(&["", "r"]))),
        reducers in 0..5u32,
        maps in 1..7u32,
        reducer in select(&["cat", "uniq -c", "org.apache.hadoop.mapred.lib.IdentityReducer"][..]),
        (input, output) in (storage(), storage()),
    ) {
        // Hadoop's comparator takes each of two keys that lack a field for the lesser, so here keys have every field.
        let (key_fields, padding) = if sort_by.is_some() { (5, &["zz"; 4][..]) } else { (key_fields, &[][..]) };
        // Hadoop leaves the order of a key's values open, so here a key has but one, and no keys tie.
        let line = |(number, words): &(i32, Vec<&str>)| {
            let line = [number.to_string().as_str()].iter().chain(words).chain(padding).copied().collect::<Vec<_>>().join(separator);
            let fields: Vec<_> = line.split(separator).collect();
            let has_value = number % 2 == 0 && fields.len() >= key_fields;
            let fields = fields.into_iter().take(key_fields).chain(has_value.then_some("v"));
            fields.collect::<Vec<_>>().join(separator) + "\n"
        };
        let cluster = Cluster::new();
        cluster.place.write("text", rows.iter().map(line).collect::<String>());
        let local = "-jt local -fs file:/// -Dmapreduce.client.completion.pollinterval=50 \
                     -Dmapreduce.client.progressmonitor.pollinterval=50 -Dmapreduce.task.io.sort.mb=4";
        let store = format!("{} -input text -output in -mapper cat -reducer NONE {}", input.0, input.1);
        cluster.shell(&format!("mapmill streaming {local} -Dmapreduce.job.maps=1 {store}")).succeeds();

        let mut settings = vec![
            format!("stream.map.output.field.separator={separator}"),
            format!("mapreduce.map.output.key.field.separator={separator}"),
            format!("stream.num.map.output.key.fields={key_fields}"),
            format!("mapreduce.job.maps={maps}"),
        ];
        let mut options = format!("-mapper cat -reducer {} -numReduceTasks {reducers} {}", quoted(reducer), output.1);
        if let Some(specs) = partition_by {
            settings.push(format!("mapreduce.partition.keypartitioner.options={specs}"));
            options += " -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
        }
        if let Some((number, specs)) = sort_by {
            settings.push(format!("mapreduce.partition.keycomparator.options={number}{specs}-k1"));
            settings.push("mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator".into());
        }
        if !input.1.is_empty() {
            options += " -inputformat org.apache.hadoop.mapred.SequenceFileAsTextInputFormat";
        }
        let settings: String = settings.iter().map(|setting| quoted(&format!("-D{setting}"))).collect();
        let [ours, theirs] = ["mapmill", "mapred"].map(|program| {
            let job = format!("streaming {local} {} {settings} {options} -input in -output {program}", output.0);
            let ended = cluster.shell(&format!("export TMPDIR=$PWD; {program} {job}"));
            ended.succeeds();
            let parts = cluster.shell(&format!("cd {program}; for part in *; do echo $part; mapmill fs -text file://$PWD/$part; done"));
            (COUNTERS.map(|name| counter(&ended, name)), parts.succeeds())
        });
        prop_assert_eq!(theirs.0[0], rows.len() as u64);
        prop_assert_eq!(ours, theirs);
    }
}
