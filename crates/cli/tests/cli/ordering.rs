//! The options of `run` that order, partition and file its output.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::place::{Place, numbers};

const FIELDS: &[&str] = &["", "a", "A", "ab", " b", "é", "0", "-0", "7", " 12", "-3", "2.50", "2.5", "1e3", "x1", ".5"];
const SPECS: &[&str] =
    &["-k1,1", "-k2", "-k2,2n", "-k1,1nr", "-k3,3r", "-k1,2f", "-k2.2,2.3", "-k2b,2", "-k2.2b,2.2b", "-k2,2b", "-k3n"];

fn parts(place: &Place) -> Vec<String> {
    place.list("out")[1..].iter().map(|name| place.read(&format!("out/{name}"))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 80,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sort_by_gives_the_order_of_sort(
        rows in vec(vec(select(FIELDS), 3), 0..200),
        shared in select(&["", "-r ", "-n ", "-b "][..]),
        specs in vec(select(SPECS), 1..3),
        reducers in 1..5u32,
    ) {
        let place = Place::with_input(rows.iter().map(|row| row.join("\t") + "\n").collect::<String>());
        let order = format!("{shared}{}", specs.join(" "));
        let expected = place.shell(&format!("LC_ALL=C sort -s -t '\t' {order} in")).succeeds();
        let options = ["--sort-by", &order, "--total-order", "--reducers", &reducers.to_string()];
        prop_assert_eq!(place.run(&[&options[..], &["-Dmapred.max.split.size=300"]].concat()).succeeds(), expected);
    }
}

#[test]
fn partition_by_keeps_a_group_on_one_reducer_in_a_secondary_order() {
    let place = Place::with_input((0..600).map(|it| format!("{it}\tuser{}\n", it % 20)).collect::<String>());
    place.run(&["-o", "out", "--partition-by", "-k2,2", "--sort-by", "-k2,2 -k1,1nr", "--reducers", "3"]).succeeds();
    assert!(parts(&place).iter().all(|part| !part.is_empty()));
    for user in 0..20 {
        let visits: String = (0..30).rev().map(|visit| format!("{}\tuser{user}\n", visit * 20 + user)).collect();
        assert!(parts(&place).iter().any(|part| part.contains(&visits)), "user{user}");
    }
}

#[test]
fn total_order_is_balanced_on_sorted_compressed_skewed_and_long_keys() {
    let long: String = (0..6000).map(|it| format!("{}{}\n", "x".repeat(300), it * 7919 % 6000)).collect();
    let skewed = numbers(5000) + &"0002500\n".repeat(50_000);
    for (text, filter, fair) in [(numbers(1_500_000), "gzip -1", 300_000), (long, "cat", 1200), (skewed, "cat", 1500)] {
        let place = Place::new();
        place.write("text", &text);
        place.shell(&format!("{filter} <text >in")).succeeds();
        place.run(&["-o", "out", "--total-order", "--reducers", "6"]).succeeds();
        let sizes: Vec<_> = parts(&place).iter().map(|part| part.lines().count()).collect();
        // The hot key cannot be divided, and has a part to itself.
        assert!(sizes.iter().all(|&size| size <= fair || size == 50_001), "{sizes:?}");
        assert!(parts(&place).concat() == place.shell("LC_ALL=C sort text").succeeds());
    }
}

#[test]
fn no_key_leads_out_of_the_output_directory_or_shares_a_name() {
    let keys = ["..", "../up", "/root", "", "%", "_SUCCESS", "a b", "語", ".", "a/b", "a%2Fb"];
    let place = Place::with_input(keys.map(|key| format!("{key}\t1\n{key}\t2\n")).concat());
    place.run(&["-o", "out", "--split-by-key", "--reducers", "2"]).succeeds();
    place.assert_holds(&["in", "out"]);
    assert_eq!(place.list("out").len(), keys.len() + 1);
    assert_eq!(place.shell("cat out/%2E.%2Fup/part-*").succeeds(), "../up\t1\n../up\t2\n");
    assert_eq!(place.mapmill(&["run", "-i", "out"]).succeeds(), place.run(&[]).succeeds());

    place.write("in", "x".repeat(300));
    place.run(&["-o", "long", "--split-by-key"]).fails_with("too long to name a directory");
    place.assert_holds(&["in", "out"]);
}

#[test]
fn reducers_auto_follows_the_size_of_the_input() {
    for (lines, expected) in [(10, 1), (4_000_000, 2)] {
        let place = Place::with_input(numbers(lines));
        place.run(&["-o", "out", "--reducers", "auto", "--jobs", "2"]).succeeds();
        assert_eq!(place.list("out").len() - 1, expected);
    }
}

#[test]
fn a_total_order_keeps_each_group_of_a_secondary_sort_on_one_reducer() {
    let rows = (0..3000).map(|row| format!("{}\t{}\tx\n", ["a", "ab", "b"][row % 3], row as i32 - 1500));
    let place = Place::with_input(rows.collect::<String>());
    for order in ["-k1,1 -k2,2n", "-k1,1r -k2,2", "-k1,2", "-k1r", "-k3,3 -k2,2n"] {
        let field = &order[2..3];
        let count = format!("cut -f {field} | uniq -c");
        let expected = place.shell(&format!("LC_ALL=C sort -s -t '\t' {order} in | {count}")).succeeds();
        let options = ["--sort-by", order, "--total-order", "--reducers", "5", "--reduce", &count];
        assert_eq!(place.run(&options).succeeds(), expected, "{order}");
    }
}

#[test]
fn fields_that_tie_in_partition_by_go_to_one_reducer() {
    let rows = (0..200).flat_map(|it| [format!("{it}\tkey{it}\n"), format!("0{it}.0\tKEY{it}\n")]);
    let place = Place::with_input(rows.collect::<String>());
    for fields in ["-k1,1n", "-k2,2f"] {
        place.run(&["-o", "out", "--overwrite", "--partition-by", fields, "--reducers", "4"]).succeeds();
        for part in parts(&place) {
            let [lower, upper] =
                ["key", "KEY"].map(|word| Vec::from_iter(part.lines().filter_map(|it| Some(it.split_once(word)?.1))));
            assert!(
                lower.len() > 25 && lower.len() == upper.len() && lower.iter().all(|it| upper.contains(it)),
                "{fields}"
            );
        }
    }
}

#[test]
fn hadoops_settings_for_fields_work_with_the_options_or_are_refused() {
    let place = Place::with_input((0..500).map(|it| format!("{}:::{it}\n", it % 7)).collect::<String>());
    let by_last = place.run(&["-Dstream.map.output.field.separator=::", "--sort-by", "-k2.2,2n"]);
    assert_eq!(by_last.succeeds(), place.read("in"));

    let library = "org.apache.hadoop.mapred.lib.KeyFieldBased";
    place.write("in", numbers(500));
    let comparator = format!("-Dmapreduce.job.output.key.comparator.class={library}Comparator");
    let options =
        [&comparator, "-Dmapreduce.partition.keycomparator.options=-k1,1nr", "--total-order", "--reducers", "4"];
    assert_eq!(place.run(&options).succeeds(), place.shell("sort -r in").succeeds());
    let partitioner = format!("-Dmapred.partitioner.class={library}Partitioner");
    place.run(&[&partitioner, "--sort-by", "-k1,1", "--reducers", "2"]).fails_with("use --partition-by");
}

#[test]
fn mappers_that_are_sampled_have_different_task_numbers() {
    let place = Place::new();
    ["in/a", "in/b"].iter().for_each(|name| place.write(name, numbers(100)));
    let mapper = "echo $mapreduce_task_partition >>numbers; cat";
    place.run(&["--total-order", "--reducers", "2", "--map", mapper]).succeeds();
    assert_eq!(place.shell("head -n 2 numbers | sort").succeeds(), "0\n1\n");
}
