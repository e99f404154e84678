//! Hadoop's counters and the user's own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How many counters of its own a job can have. Further ones are dropped, with a notice.
pub const MAX_USER_COUNTERS: usize = 100_000;

macro_rules! counters {
    ($($class:literal $group:literal { $($variant:ident = $name:literal $label:literal,)* })*) => {
        /// A counter that mapmill keeps itself.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Counter {
            $($(#[doc = $label] #[serde(rename = $name)] $variant,)*)*
        }

        impl Counter {
            /// The group and the name by which programs know it. Job history stores the name, so none may change.
            pub fn name(self) -> (&'static str, &'static str) {
                match self {
                    $($(Self::$variant => ($class, $name),)*)*
                }
            }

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
    "org.apache.hadoop.mapreduce.JobCounter" "Job Counters " {
        FailedMaps = "NUM_FAILED_MAPS" "Failed map tasks",
        FailedReduces = "NUM_FAILED_REDUCES" "Failed reduce tasks",
        KilledMaps = "NUM_KILLED_MAPS" "Killed map tasks",
        KilledReduces = "NUM_KILLED_REDUCES" "Killed reduce tasks",
        LaunchedMaps = "TOTAL_LAUNCHED_MAPS" "Launched map tasks",
        LaunchedReduces = "TOTAL_LAUNCHED_REDUCES" "Launched reduce tasks",
        OtherLocalMaps = "OTHER_LOCAL_MAPS" "Other local map tasks",
        DataLocalMaps = "DATA_LOCAL_MAPS" "Data-local map tasks",
        RackLocalMaps = "RACK_LOCAL_MAPS" "Rack-local map tasks",
        UberTasks = "TOTAL_LAUNCHED_UBERTASKS" "TOTAL_LAUNCHED_UBERTASKS",
        UberMaps = "NUM_UBER_SUBMAPS" "NUM_UBER_SUBMAPS",
        UberReduces = "NUM_UBER_SUBREDUCES" "NUM_UBER_SUBREDUCES",
        MapMillis = "MILLIS_MAPS" "Total time spent by all map tasks (ms)",
        ReduceMillis = "MILLIS_REDUCES" "Total time spent by all reduce tasks (ms)",
        MapCoreMillis = "VCORES_MILLIS_MAPS" "Total vcore-milliseconds taken by all map tasks",
        ReduceCoreMillis = "VCORES_MILLIS_REDUCES" "Total vcore-milliseconds taken by all reduce tasks",
        MapMbMillis = "MB_MILLIS_MAPS" "Total megabyte-milliseconds taken by all map tasks",
        ReduceMbMillis = "MB_MILLIS_REDUCES" "Total megabyte-milliseconds taken by all reduce tasks",
    }
    "org.apache.hadoop.mapreduce.TaskCounter" "Map-Reduce Framework" {
        MapInputRecords = "MAP_INPUT_RECORDS" "Map input records",
        MapOutputRecords = "MAP_OUTPUT_RECORDS" "Map output records",
        MapOutputBytes = "MAP_OUTPUT_BYTES" "Map output bytes",
        MapOutputMaterializedBytes = "MAP_OUTPUT_MATERIALIZED_BYTES" "Map output materialized bytes",
        CombineInputRecords = "COMBINE_INPUT_RECORDS" "Combine input records",
        CombineOutputRecords = "COMBINE_OUTPUT_RECORDS" "Combine output records",
        ReduceInputGroups = "REDUCE_INPUT_GROUPS" "Reduce input groups",
        ReduceShuffleBytes = "REDUCE_SHUFFLE_BYTES" "Reduce shuffle bytes",
        ReduceInputRecords = "REDUCE_INPUT_RECORDS" "Reduce input records",
        ReduceOutputRecords = "REDUCE_OUTPUT_RECORDS" "Reduce output records",
        SpilledRecords = "SPILLED_RECORDS" "Spilled Records",
        ShuffledMaps = "SHUFFLED_MAPS" "Shuffled Maps ",
    }
    "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter" "File Input Format Counters " {
        BytesRead = "BYTES_READ" "Bytes Read",
    }
    "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter" "File Output Format Counters " {
        BytesWritten = "BYTES_WRITTEN" "Bytes Written",
    }
    "mapmill" "mapmill" {
        Containers = "CONTAINERS" "Containers used by tasks",
        LostMaps = "LOST_MAPS" "Maps whose output was lost",
        RecoveredTasks = "RECOVERED_TASKS" "Tasks kept from an earlier master",
        FetchedBytes = "FETCHED_BYTES" "Bytes fetched from other nodes",
        SpilledBytes = "SPILLED_BYTES" "Bytes written to scratch",
        UnreadBytes = "UNREAD_BYTES" "Bytes that commands left unread",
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

    /// The same, with at most so many of the job's own.
    #[doc(hidden)]
    pub fn abridged(&self, most: usize) -> Self {
        let mut abridged = Self { built_in: self.built_in.clone(), ..Self::default() };
        self.user_counters().take(most).for_each(|(group, name, value)| abridged.add_user(group, name, value));
        abridged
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
