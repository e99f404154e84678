//! Random `run` jobs equal a stable sort, at every split size, thread count and memory budget.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::place::Place;

/// Joins the values of each key, and prints the keys in no particular order.
const JOIN_IN_ANY_ORDER: &str =
    r#"awk -F '\t' '{ all[$1] = all[$1] $2 } END { for (key in all) print key "\t" all[key] }'"#;
const JOIN: &str = r#"awk -F '\t' 'NR == 1 || $1 "" != key { key = $1 ""; printf "%s%s\t", (NR > 1 ? "\n" : ""), key }
                                   { printf "%s", $2 } END { if (NR) print "" }'"#;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_concatenating_combiner_changes_nothing(
        keys in vec(prop_oneof![0..4u32, 0..500u32], 0..1500),
        split_size in 400..20_000u32,
        cores in 1..5u32,
        budget_bits in 12..22u32,
        has_combiner: bool,
        in_processes: bool,
    ) {
        let (mut input, mut model) = (String::new(), BTreeMap::<String, String>::new());
        for (line, key) in keys.iter().enumerate() {
            input += &format!("k{key}\t{line},\n");
            *model.entry(format!("k{key}")).or_default() += &format!("{line},");
        }
        let (place, memory) = (Place::with_input(input), 1 << budget_bits);
        let options = format!(
            "--map cat --jobs {cores} --memory {memory} -D mapred.max.split.size={split_size} \
             -D mapmill.worker.processes={in_processes}"
        );
        let mut arguments: Vec<_> = options.split(' ').chain(["--reduce", JOIN]).collect();
        arguments.extend(["--combine", JOIN_IN_ANY_ORDER].into_iter().filter(|_| has_combiner));
        let expected: String = model.iter().map(|(key, values)| format!("{key}\t{values}\n")).collect();
        prop_assert_eq!(place.run(&arguments).succeeds(), expected);
        place.assert_holds(&["in"]);
    }
}

#[test]
fn values_keep_input_order_when_maps_finish_in_reverse() {
    let place = Place::with_input("k\t0\nk\t1\nk\t2\nk\t3\n");
    // Each map waits for the one after it.
    let mapper =
        "n=$mapreduce_task_partition; until [ $n = 3 ] || [ -e done$((n + 1)) ]; do sleep 0.05; done; cat; : >done$n";
    let ended = place.run(&["--map", mapper, "--jobs", "4", "-D", "mapred.max.split.size=4"]);
    assert_eq!(ended.succeeds(), "k\t0\nk\t1\nk\t2\nk\t3\n");
}

#[test]
fn lines_come_back_as_they_went_in() {
    let place = Place::with_input("b\t\nb\na\t2\ty\n\na\t1\tx\nc\rd\n");
    assert_eq!(place.run(&[]).succeeds(), "\na\t2\ty\na\t1\tx\nb\t\nb\nc\rd\n");
    assert_eq!(place.run(&["--key-fields", "2"]).succeeds(), "\na\t1\tx\na\t2\ty\nb\nb\t\nc\rd\n");
}
