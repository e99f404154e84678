//! Hadoop's counters and the user's own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How many counters of its own a job can have. Further ones are dropped, with a notice.
pub const MAX_USER_COUNTERS: usize = 100_000;

macro_rules! counters {
    ($($group:literal { $($variant:ident = $label:literal,)* })*) => {
        /// A counter that mapmill keeps itself.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Counter {
            $($(#[doc = $label] $variant,)*)*
        }

        impl Counter {
            /// The group and the name under which this counter is printed.
            pub fn label(self) -> (&'static str, &'static str) {
                match self {
                    $($(Self::$variant => ($group, $label),)*)*
                }
            }
        }
    };
}

// The stray spaces are in Hadoop's resource bundles (JobCounter, TaskCounter, FileInputFormatCounter), and clients
// that parse the log have come to expect them.
counters! {
    "Job Counters " {
        FailedMaps = "Failed map tasks",
        FailedReduces = "Failed reduce tasks",
        KilledMaps = "Killed map tasks",
        KilledReduces = "Killed reduce tasks",
        LaunchedMaps = "Launched map tasks",
        LaunchedReduces = "Launched reduce tasks",
        OtherLocalMaps = "Other local map tasks",
        DataLocalMaps = "Data-local map tasks",
        RackLocalMaps = "Rack-local map tasks",
        UberTasks = "TOTAL_LAUNCHED_UBERTASKS",
        UberMaps = "NUM_UBER_SUBMAPS",
        UberReduces = "NUM_UBER_SUBREDUCES",
        MapMillis = "Total time spent by all map tasks (ms)",
        ReduceMillis = "Total time spent by all reduce tasks (ms)",
        MapCoreMillis = "Total vcore-milliseconds taken by all map tasks",
        ReduceCoreMillis = "Total vcore-milliseconds taken by all reduce tasks",
        MapMbMillis = "Total megabyte-milliseconds taken by all map tasks",
        ReduceMbMillis = "Total megabyte-milliseconds taken by all reduce tasks",
    }
    "Map-Reduce Framework" {
        MapInputRecords = "Map input records",
        MapOutputRecords = "Map output records",
        MapOutputBytes = "Map output bytes",
        MapOutputMaterializedBytes = "Map output materialized bytes",
        CombineInputRecords = "Combine input records",
        CombineOutputRecords = "Combine output records",
        ReduceInputGroups = "Reduce input groups",
        ReduceShuffleBytes = "Reduce shuffle bytes",
        ReduceInputRecords = "Reduce input records",
        ReduceOutputRecords = "Reduce output records",
        SpilledRecords = "Spilled Records",
        ShuffledMaps = "Shuffled Maps ",
    }
    "File Input Format Counters " {
        BytesRead = "Bytes Read",
    }
    "File Output Format Counters " {
        BytesWritten = "Bytes Written",
    }
    "mapmill" {
        Containers = "Containers used by tasks",
        LostMaps = "Maps whose output was lost",
        RecoveredTasks = "Tasks kept from an earlier master",
        FetchedBytes = "Bytes fetched from other nodes",
        SpilledBytes = "Bytes written to scratch",
        UnreadBytes = "Bytes that commands left unread",
    }
}

/// A set of counters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    built_in: BTreeMap<Counter, u64>,
    user: BTreeMap<String, BTreeMap<String, i64>>,
    user_count: usize,
    overflowed: bool,
}

impl Counters {
    /// The value of a built-in counter.
    pub fn get(&self, counter: Counter) -> u64 {
        self.built_in.get(&counter).copied().unwrap_or(0)
    }

    /// The value of one of the job's own counters, or 0 if it was never used.
    pub fn user(&self, group: &str, name: &str) -> i64 {
        self.user.get(group).and_then(|group| group.get(name)).copied().unwrap_or(0)
    }

    /// Adds to a built-in counter.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        *self.built_in.entry(counter).or_default() += amount;
    }

    /// Adds to one of the job's own counters. Only the first use of a name allocates.
    pub fn add_user(&mut self, group: &str, name: &str, amount: i64) {
        if let Some(value) = self.user.get_mut(group).and_then(|group| group.get_mut(name)) {
            *value = value.wrapping_add(amount);
        } else if self.user_count < MAX_USER_COUNTERS {
            self.user.entry(group.to_owned()).or_default().insert(name.to_owned(), amount);
            self.user_count += 1;
        } else {
            self.overflowed = true;
        }
    }

    /// Adds every counter of `other` to this set.
    pub fn merge(&mut self, other: &Self) {
        for (&counter, &amount) in &other.built_in {
            self.add(counter, amount);
        }
        for (group, name, amount) in other.user_counters() {
            self.add_user(group, name, amount);
        }
        self.overflowed |= other.overflowed;
    }

    /// Whether counters were dropped because there were more than [`MAX_USER_COUNTERS`].
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// The built-in counters that were used, in Hadoop's order.
    pub fn built_in_counters(&self) -> impl Iterator<Item = (Counter, u64)> {
        self.built_in.iter().map(|(&counter, &value)| (counter, value))
    }

    /// The job's own counters as group, name and value, sorted.
    pub fn user_counters(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        let groups = self.user.iter();
        groups.flat_map(|(group, names)| names.iter().map(move |(name, &value)| (&**group, &**name, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_past_the_limit_are_dropped_and_the_others_still_count() {
        let mut task = Counters::default();
        for number in 0..=MAX_USER_COUNTERS {
            task.add_user("g", &number.to_string(), 1);
        }
        task.add_user("g", "0", 1);
        let mut job = Counters::default();
        job.merge(&task);
        assert!(job.overflowed());
        assert_eq!(job.user_counters().count(), MAX_USER_COUNTERS);
        assert_eq!(job.user("g", "0"), 2);
    }
}
