use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;

use super::*;
use crate::{Datum, Lend};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Shape {
    #[serde(skip)]
    #[expect(dead_code, reason = "it shifts the numbers of the others")]
    Unknown,
    Point,
    Named(String),
    Sized {
        width: i16,
        tags: Vec<String>,
    },
    Ranked(Rank, Option<Reverse<String>>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Rank(Reverse<i64>);

fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes).unwrap();
    bytes
}

fn check<T: Ord + Debug + Serialize + DeserializeOwned>(left: T, right: T) {
    assert_eq!(bytes_of(&left).cmp(&bytes_of(&right)), left.cmp(&right), "{left:?} and {right:?}");
    assert_eq!(decode::<T>(&bytes_of(&left)).unwrap(), left);
}

fn text() -> impl Strategy<Value = String> {
    let letters = prop::sample::select(vec!['\0', '\u{1}', 'a', 'é']);
    prop::collection::vec(letters, 0..4).prop_map(String::from_iter)
}

/// Of every length in bytes, and near the edges between lengths.
fn number() -> impl Strategy<Value = i128> {
    prop_oneof![(any::<i128>(), 0..128u32).prop_map(|(bits, shift)| bits >> shift), -260..260i128]
}

fn shape() -> impl Strategy<Value = Shape> {
    prop_oneof![
        Just(Shape::Point),
        text().prop_map(Shape::Named),
        (-1..2i16, prop::collection::vec(text(), 0..3)).prop_map(|(width, tags)| Shape::Sized { width, tags }),
        (-1..2i64, prop::option::of(text())).prop_map(|(rank, it)| Shape::Ranked(Rank(Reverse(rank)), it.map(Reverse))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn numbers_keep_their_order(left in number(), right in number()) {
        check(left, right);
        check(left as u128, right as u128);
        check((left as u8, Reverse(left as i64)), (right as u8, Reverse(right as i64)));
        check(Reverse(left as u32), Reverse(right as u32));
        check([Box::new(Reverse(left))], [Box::new(Reverse(right))]);
    }

    #[test]
    fn floats_sort_in_total_order(left: u64, right: u64) {
        let [left, right] = [left, right].map(f64::from_bits);
        prop_assert_eq!(bytes_of(&left).cmp(&bytes_of(&right)), left.total_cmp(&right));
        prop_assert_eq!(decode::<f64>(&bytes_of(&left)).unwrap().to_bits(), left.to_bits());
    }

    #[test]
    fn compounds_keep_their_order(left in (text(), shape(), text()), right in (text(), shape(), text())) {
        check(left.0.clone(), right.0.clone());
        check(Reverse(left.0.clone()), Reverse(right.0.clone()));
        check(left.1.clone(), right.1.clone());
        check(Reverse(left.1.clone()), Reverse(right.1.clone()));
        check(left.0.chars().next(), right.0.chars().next());
        check(BTreeMap::from([(left.0.clone(), true)]), BTreeMap::from([(right.0.clone(), false)]));
        check(left, right);
    }
}

#[test]
fn what_is_lent_encodes_as_what_it_stands_for() {
    fn check<T: Datum>(lent: impl Lend<T>, owned: T) {
        let mut bytes = Vec::new();
        lent.encode_lent(&mut bytes).unwrap();
        assert_eq!(bytes, bytes_of(&owned));
    }
    check("text", String::from("text"));
    check(("a\0", Reverse(7u64), Some("b")), (String::from("a\0"), Reverse(7u64), Some(String::from("b"))));
    check((&[1u8, 0][..], &Reverse(-3i8)), (vec![1u8, 0], Reverse(-3i8)));
}

/// Typed files hold these bytes.
#[test]
fn the_stored_encoding_does_not_change() {
    let numbers = (7u8, 300u64, -1i32, -300i64, 0.5f32, true);
    assert_eq!(bytes_of(&numbers), b"\x07\xf1\x01\x2c\x7f\x0e\xfe\xd4\xbf\xe0\0\0\0\0\0\0\x01");
    let compounds = ("a\0", vec![5u8], None::<u8>, Some(Reverse(1u8)), Shape::Named("n".into()));
    assert_eq!(bytes_of(&compounds), b"a\0\x01\0\0\x01\x05\0\0\x02\xfe\x02\x05Namedn\0\0");
    assert_eq!(bytes_of(&"a\0"), b"a\0");
}

#[test]
fn types_that_cannot_come_back_whole_are_refused() {
    #[derive(Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
    }
    assert!(encode(&Sparse { note: None }, &mut Vec::new()).unwrap_err().to_string().contains("`note`"));
    assert!(decode::<serde_json::Value>(&[1]).unwrap_err().to_string().contains("self-describing"));
}

#[test]
fn text_has_a_field_for_each_part() {
    let mut out = Vec::new();
    let value =
        ("a", (), None::<u8>, b"bytes".to_vec(), &b"slice"[..], vec![-1, 2], 0.5f32, Shape::Named("n".into()), true);
    TextLine::new(&mut out, b"|").add(&value).unwrap();
    assert_eq!(String::from_utf8(out).unwrap(), "a||bytes|slice|-1|2|0.5|Named|n|true");
}
