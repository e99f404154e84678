//! Counters as they are stored and shown.

use std::collections::BTreeMap;

use mapmill_job::{Counter, Counters};
use serde::{Deserialize, Serialize};

use crate::masking::Masker;

/// A set of counters. mapmill's own go by Hadoop's names for them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    built_in: BTreeMap<Counter, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    user: BTreeMap<String, BTreeMap<String, i64>>,
}

/// One counter. Its group and it each have a name for programs, and a label for people.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Count<'a> {
    pub group: &'a str,
    pub group_label: &'a str,
    pub name: &'a str,
    pub label: &'a str,
    pub value: i64,
}

impl Counts {
    /// The value of one of mapmill's own.
    pub fn get(&self, counter: Counter) -> u64 {
        self.built_in.get(&counter).copied().unwrap_or(0)
    }

    /// Every counter, with those of a group together.
    pub fn iter(&self) -> impl Iterator<Item = Count<'_>> {
        let built_in = self.built_in.iter().map(|(counter, &value)| {
            let ((group, name), (group_label, label)) = (counter.name(), counter.label());
            Count { group, group_label: group_label.trim_end(), name, label: label.trim_end(), value: value as i64 }
        });
        let user = self.user.iter().flat_map(|(group, names)| {
            names.iter().map(move |(name, &value)| Count { group, group_label: group, name, label: name, value })
        });
        built_in.chain(user)
    }

    /// The same, a group at a time.
    pub fn groups(&self) -> Vec<Vec<Count<'_>>> {
        Vec::from_iter(self.iter()).chunk_by(|left, right| left.group == right.group).map(<[_]>::to_vec).collect()
    }

    pub(crate) fn sum<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = Counters::default();
        for set in sets {
            set.built_in.iter().for_each(|(&counter, &value)| total.add(counter, value));
            set.iter().skip(set.built_in.len()).for_each(|it| total.add_user(it.group, it.name, it.value));
        }
        Self::new(&total, &Masker::default())
    }

    pub(crate) fn new(counters: &Counters, masker: &Masker) -> Self {
        let mut user = BTreeMap::<String, BTreeMap<_, i64>>::new();
        for (group, name, value) in counters.user_counters() {
            let sum = user.entry(masker.text(group)).or_default().entry(masker.text(name)).or_default();
            *sum = sum.wrapping_add(value);
        }
        Self { built_in: counters.built_in_counters().collect(), user }
    }
}
