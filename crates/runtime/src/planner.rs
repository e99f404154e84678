//! Helps a program to make its splits, at submission.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mapmill_formats::{Findings, InputFile, InputFormat, SplitRule, list_inputs, split_files};
use mapmill_job::{Dialect, Error, FileSplit, IoContext, JobSpec, Result, Settings};
use mapmill_storage::{FileSystem, copy_tree, is_on_hdfs};

use crate::JobContext;

/// Helps a program to make its splits.
pub struct Planner {
    pub(crate) job: Arc<JobContext>,
    /// For a job on a cluster, where on HDFS its local input is copied to.
    pub(crate) uploads: Option<PathBuf>,
    /// The files of each input, by its name. One is listed on first use, because a format need not read files.
    pub(crate) listed: BTreeMap<String, Vec<InputFile>>,
    /// The name of the input in question. That of the usual one is empty.
    pub(crate) selected: String,
    pub(crate) findings: Findings,
}

impl Planner {
    pub(crate) fn new(job: &Arc<JobContext>, uploads: Option<PathBuf>) -> Self {
        Self {
            job: Arc::clone(job),
            uploads,
            listed: BTreeMap::new(),
            selected: String::new(),
            findings: Findings::default(),
        }
    }

    /// From now on, the input is the one of this name.
    pub fn select_input(&mut self, name: &str) {
        self.selected = name.into();
    }

    /// The size of all inputs.
    pub(crate) fn total_bytes(&mut self) -> Result<u64> {
        let spec = &Arc::clone(&self.job).spec;
        for name in spec.named_inputs.keys().map(String::as_str).chain((!spec.inputs.is_empty()).then_some("")) {
            self.select_input(name);
            self.files()?;
        }
        self.select_input("");
        Ok(self.listed.values().flatten().map(|file| file.version.bytes).sum())
    }

    /// The job.
    pub fn job(&self) -> &Arc<JobContext> {
        &self.job
    }

    /// The rule that suits where the job runs.
    pub fn machine_rule(&self) -> SplitRule {
        if self.job.spec.settings.is_for_yarn() { SplitRule::Blocks } else { SplitRule::ForCores(self.job.here.cores) }
    }

    /// The files that the job's input paths stand for, in input order.
    pub fn files(&mut self) -> Result<&[InputFile]> {
        if !self.listed.contains_key(&self.selected) {
            let (spec, name) = (&self.job.spec, &self.selected);
            let paths = if name.is_empty() { Some(&spec.inputs) } else { spec.named_inputs.get(name) };
            let missing = || {
                Error::Invalid(format!("the job has no input{}{name}", if name.is_empty() { "" } else { " named " }))
            };
            let paths = paths.filter(|paths| !paths.is_empty()).ok_or_else(missing)?;
            let stem = format!("input-{}", self.listed.len());
            let mut listing = list_inputs(self.job.files(), paths, spec, &self.job.here.scratch.join(&stem))?;
            if let Some(uploads) = &self.uploads {
                let mut local = (0..).zip(&mut listing.files).filter(|(_, file)| !is_on_hdfs(&file.path));
                local.try_for_each(|(number, file): (u32, _)| {
                    self.upload(file, &uploads.join(format!("{stem}-{number}")))
                })?;
            }
            self.findings.notices.extend(listing.notices);
            self.listed.insert(self.selected.clone(), listing.files);
        }
        Ok(&self.listed[&self.selected])
    }

    /// The splits of those files, in input order, each with the hosts on which it is best read.
    pub fn file_splits(&mut self, format: InputFormat, rule: SplitRule) -> Result<Vec<(FileSplit, Vec<String>)>> {
        let job = Arc::clone(&self.job);
        self.file_splits_with(format, rule, &job.spec.settings)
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
        let inputs = &self.listed[&self.selected];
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
