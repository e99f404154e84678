//! Several inputs in one job, each with its own format and mapper.

use mapmill_engine::Collect;
use mapmill_job::{Split, SplitSource};

use crate::mapper::MapStage;
use crate::{JobResult, Planner, Task};

/// A map stage that reads the paths which were given under a name.
pub(crate) struct Named(pub &'static str, pub Box<dyn MapStage>);

impl MapStage for Named {
    fn input_names(&self) -> Vec<&'static str> {
        vec![self.0]
    }

    fn splits(&self, planner: &mut Planner<'_>) -> JobResult<Vec<Split>> {
        planner.inner.select_input(self.0);
        let splits = self.1.splits(planner);
        planner.inner.select_input("");
        splits
    }

    fn map(&self, task: &Task, split: &Split, limit: u64, next: &mut dyn Collect) -> JobResult<()> {
        self.1.map(task, split, limit, next)
    }
}

/// Two stages, of which the first has the earlier splits. The last byte of a split says whose it is.
pub(crate) struct Both(pub [Box<dyn MapStage>; 2]);

fn encoded(split: &mut Split) -> &mut Vec<u8> {
    let SplitSource::Custom { encoded, .. } = &mut split.source else { unreachable!("a map stage made it") };
    encoded
}

impl MapStage for Both {
    fn input_names(&self) -> Vec<&'static str> {
        self.0.iter().flat_map(|stage| stage.input_names()).collect()
    }

    fn splits(&self, planner: &mut Planner<'_>) -> JobResult<Vec<Split>> {
        let mut all = Vec::new();
        for (side, stage) in (0..).zip(&self.0) {
            for mut split in stage.splits(planner)? {
                encoded(&mut split).push(side);
                all.push(Split { rank: all.len() as u32, ..split });
            }
        }
        Ok(all)
    }

    fn map(&self, task: &Task, split: &Split, limit: u64, next: &mut dyn Collect) -> JobResult<()> {
        let mut split = split.clone();
        let side = encoded(&mut split).pop().expect("`splits` added it");
        self.0[usize::from(side)].map(task, &split, limit, next)
    }
}
