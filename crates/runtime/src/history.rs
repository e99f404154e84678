//! All of a user's jobs: those that ran on this machine, and those on the site's cluster.

use mapmill_history::{Archive, Job, Shelf, Summary};
use mapmill_job::{Error, JobId, Result, Settings, Site};

use crate::cluster::ClusterHistory;

/// It changes nothing.
pub struct History {
    local: Option<Shelf>,
    cluster: Option<ClusterHistory>,
    complain: fn(&Error),
}

impl History {
    /// With the cluster that `HADOOP_CONF_DIR` describes. If that cannot be reached, a list goes on without it, and
    /// `complain` is told why.
    pub fn of_this_user(complain: fn(&Error)) -> Result<Self> {
        let mut settings = Settings::default();
        settings.resolve(&Site::from_environment()?)?;
        Ok(Self { local: Shelf::of_this_machine(), cluster: ClusterHistory::new(&settings), complain })
    }
}

impl Archive for History {
    fn list(&self) -> Result<Vec<Summary>> {
        let mut jobs = self.local.as_ref().map_or(Ok(Vec::new()), Shelf::list)?;
        jobs.extend(self.cluster.iter().flat_map(|it| it.list().inspect_err(self.complain).unwrap_or_default()));
        Ok(jobs)
    }

    fn open(&self, id: JobId) -> Result<Option<Job>> {
        match self.local.as_ref().map_or(Ok(None), |shelf| shelf.open(id))? {
            None => self.cluster.as_ref().map_or(Ok(None), |cluster| cluster.open(id)),
            found => Ok(found),
        }
    }
}
