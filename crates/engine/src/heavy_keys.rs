//! Finds a partition's heaviest keys at no cost for each record.
//!
//! A merge reports its progress about a thousand times. Records are in order, so if it has the same key at two reports,
//! all records between them have that key too.

use mapmill_job::Reporter;

/// A longer key would cost too much to copy.
const LONGEST_KEY: usize = 16 << 10;
/// A key is heavy from this share of its partition on.
const ONE_IN: u64 = 200;

#[derive(Default)]
pub(crate) struct KeyWatch {
    key: Vec<u8>,
    /// The records since the first sight of `key`, if there is one.
    run: Option<u64>,
}

impl KeyWatch {
    /// Looks at the current record, which is `passed` after the last that it saw, of `total`.
    pub fn look(&mut self, (key, value): (&[u8], &[u8]), passed: u64, total: u64, reporter: &Reporter) {
        match &mut self.run {
            Some(run) if self.key == key => {
                *run += passed;
                if *run > total / ONE_IN {
                    // About as many records again lie before the first sight and after the last.
                    reporter.weigh_key(key, value, (*run + passed).min(total));
                }
            }
            _ if key.len() > LONGEST_KEY => self.run = None,
            _ => {
                key.clone_into(&mut self.key);
                self.run = Some(0);
            }
        }
    }
}
