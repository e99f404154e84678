//! Helps a program to make its splits, at submission.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mapmill_formats::{Findings, InputFile, InputFormat, SplitRule, list_inputs, split_files};
use mapmill_job::{Dialect, Error, FileSplit, IoContext, JobSpec, Result, Settings};
use mapmill_storage::{FileSystem, copy_tree, is_on_hdfs};

use crate::JobContext;

/// Helps a program to make its splits.
pub struct Planner<'a> {
    pub(crate) job: &'a Arc<JobContext>,
    /// For a job on a cluster, where on HDFS its local input is copied to.
    pub(crate) uploads: Option<PathBuf>,
    /// Listed on first use, because a job's own input format need not read files.
    pub(crate) files: Option<Vec<InputFile>>,
    pub(crate) findings: Findings,
}

impl Planner<'_> {
    /// The job.
    pub fn job(&self) -> &Arc<JobContext> {
        self.job
    }

    /// The rule that suits where the job runs.
    pub fn machine_rule(&self) -> SplitRule {
        if self.job.spec.settings.is_for_yarn() { SplitRule::Blocks } else { SplitRule::ForCores(self.job.here.cores) }
    }

    /// The files that the job's input paths stand for, in input order.
    pub fn files(&mut self) -> Result<&[InputFile]> {
        if self.files.is_none() {
            if self.job.spec.inputs.is_empty() {
                return Err(Error::Invalid("the job has no input".into()));
            }
            let mut listing = list_inputs(self.job.files(), &self.job.spec, &self.job.here.scratch)?;
            if let Some(uploads) = &self.uploads {
                let mut local = (0..).zip(&mut listing.files).filter(|(_, file)| !is_on_hdfs(&file.path));
                local.try_for_each(|(number, file)| self.upload(file, &uploads.join(u32::to_string(&number))))?;
            }
            self.findings.notices.extend(listing.notices);
            self.files = Some(listing.files);
        }
        Ok(self.files.as_deref().unwrap_or_default())
    }

    /// The splits of those files, in input order, each with the hosts on which it is best read.
    pub fn file_splits(&mut self, format: InputFormat, rule: SplitRule) -> Result<Vec<(FileSplit, Vec<String>)>> {
        self.file_splits_with(format, rule, &self.job.spec.settings)
    }

    /// The same, with other settings than the job's.
    pub fn file_splits_with(
        &mut self,
        format: InputFormat,
        rule: SplitRule,
        settings: &Settings,
    ) -> Result<Vec<(FileSplit, Vec<String>)>> {
        self.files()?;
        let spec = JobSpec { settings: settings.clone(), ..self.job.spec.clone() };
        let inputs = self.files.as_deref().unwrap_or_default();
        split_files(self.job.files(), inputs, &spec, (format, rule), &mut self.findings)
    }

    /// Nodes cannot be assumed to see this machine's files.
    fn upload(&self, file: &mut InputFile, stem: &Path) -> Result<()> {
        // The extension says whether the bytes are compressed, or a table with a header.
        let extension = file.path.extension().and_then(|it| it.to_str()).filter(|it| !it.contains(':'));
        let (files, copy) = (self.job.files(), stem.with_extension(extension.unwrap_or_default()));
        let parent = files.create_directory(stem.parent().expect("it is in staging"));
        let status = parent.and_then(|()| copy_tree(files, &file.path, &copy)).and_then(|()| files.status(&copy));
        let status = status.and_then(|it| Ok(it.ok_or(std::io::ErrorKind::NotFound)?));
        let status = status.cannot(|| format!("copy {} to HDFS", file.name()))?;
        let is_uri = file.spooled_from.is_none() && self.job.spec.dialect() == Dialect::Hadoop;
        let spooled_from = Some(if is_uri { format!("file:{}", file.name()) } else { file.name() });
        *file = InputFile { path: copy, spooled_from, version: status.version, block_size: status.block_size };
        Ok(())
    }
}
