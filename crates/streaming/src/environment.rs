//! What a child finds in its environment besides what mapmill itself was given.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use mapmill_job::{Commands, Dialect, Settings, TaskKind, properties};
use regex::{Captures, Regex};

/// Linux refuses to start a program that has a longer variable.
const LONGEST_VARIABLE: usize = 128 * 1024 - 1;

const LOCALE_CATEGORIES: [&str; 11] = [
    "LC_ADDRESS",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
];

/// The changes that give commands byte collation, so that `sort`, `join` and `comm` agree with the order in which lines
/// arrive. They keep the rest of the submitter's locale and its time zone, even on another machine.
pub fn submitters_variables(dialect: Dialect, is_elsewhere: bool) -> Vec<(String, Option<OsString>)> {
    if dialect == Dialect::Hadoop {
        // Hadoop's `PipeMapRed` always sets it. A container has its own.
        let is_missing = !is_elsewhere && std::env::var_os("TMPDIR").is_none();
        return Vec::from_iter(is_missing.then(|| ("TMPDIR".into(), Some("/tmp".into()))));
    }
    let all = std::env::var_os("LC_ALL").filter(|locale| !locale.is_empty());
    let mut variables = vec![("LC_ALL", None), ("LC_COLLATE", Some("C".into()))];
    variables.extend(LOCALE_CATEGORIES.map(|category| (category, all.clone().or_else(|| std::env::var_os(category)))));
    if is_elsewhere {
        let link = std::fs::read_link("/etc/localtime").ok();
        let zone = link.and_then(|link| Some(link.to_str()?.split_once("zoneinfo/")?.1.into()));
        variables.extend([("LANG", std::env::var_os("LANG")), ("TZ", std::env::var_os("TZ").or(zone))]);
    }
    variables.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// Changes to the inherited environment. Later ones win.
#[derive(Clone, Debug)]
pub struct Environment {
    properties: Vec<(String, OsString)>,
    /// These win over any property. `None` removes a variable.
    variables: Vec<(String, Option<OsString>)>,
    /// How many of those, at the end, are from `-cmdenv`.
    commands_own: usize,
    character_limit: Option<usize>,
}

impl Environment {
    /// The part that is the same for all tasks of a job.
    pub fn for_job(commands: &Commands, settings: &Settings, variables: &[(String, Option<OsString>)]) -> Self {
        let character_limit = settings.get(&properties::ENVIRONMENT_LIMIT).try_into().ok();
        let commands_own = commands.environment.len();
        let mut environment =
            Self { properties: Vec::new(), variables: variables.into(), commands_own, character_limit };
        for (name, value) in settings.all_spellings() {
            environment.set_property(&[name], value);
        }
        let given = commands.environment.iter().map(|(name, value)| (name.clone(), Some(value.into())));
        environment.variables.extend(given);
        environment
    }

    /// Adds, under the job's own variables, those that Hadoop's `TaskAttemptImpl` gives a container of this kind.
    pub fn add_container_variables(&mut self, settings: &Settings, kind: TaskKind) {
        let own =
            if kind == TaskKind::Map { properties::MAP_ENVIRONMENT } else { properties::REDUCE_ENVIRONMENT }.name();
        let site = properties::SITE_ENVIRONMENT.name();
        let lists = [
            (site, settings.text(site)),
            (own, settings.text(own).or(settings.text(properties::TASK_ENVIRONMENT.name()))),
        ];
        let [assignment, reference] = [r"(?:^|,)([A-Za-z_]\w*)=([^,]*)", r"\$([A-Za-z_]\w*)|\{\{(\w+)\}\}"]
            .map(|it| Regex::new(it).expect("it is valid"));
        let given = std::mem::take(&mut self.variables);
        for (property, list) in lists.map(|(property, list)| (property, list.unwrap_or_default())) {
            let listed =
                assignment.captures_iter(list).map(|found| found.extract()).map(|(_, [name, value])| (name, value));
            let singles = settings
                .given()
                .filter_map(|(name, value)| Some((name.strip_prefix(property)?.strip_prefix('.')?, value)));
            for (name, value) in listed.chain(singles) {
                let look_up = |found: &Captures<'_>| {
                    let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
                    value_after(&self.variables, name).unwrap_or_default().to_string_lossy().into_owned()
                };
                let value = reference.replace_all(value.trim_matches(['"', '\'']), look_up).into_owned();
                self.variables.push((name.into(), Some(value.into())));
            }
        }
        self.variables.extend(given);
    }

    /// Sets a property under each of its names, spelt as Hadoop's `PipeMapRed.safeEnvVarName` does.
    pub fn set_property(&mut self, names: &[&str], value: impl AsRef<OsStr>) {
        let mut value = value.as_ref().to_owned();
        if let Some(limit) = self.character_limit.filter(|&limit| value.len() > limit) {
            value = value.to_string_lossy().chars().take(limit).collect::<String>().into();
        }
        for name in names.iter().filter(|name| name.len() + 1 + value.len() <= LONGEST_VARIABLE) {
            let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            self.properties.push((name, value.clone()));
        }
    }

    /// Where to look for a program. Hadoop's `PipeMapRed` does so before it applies `-cmdenv`, whose PATH comes last here.
    pub(crate) fn search_paths(&self) -> [OsString; 2] {
        let of_task = &self.variables[..self.variables.len() - self.commands_own];
        [of_task, &self.variables].map(|changes| value_after(changes, "PATH").unwrap_or_else(|| "/usr/bin:/bin".into()))
    }

    pub(crate) fn apply_to(&self, command: &mut Command) {
        command.envs(self.properties.iter().map(|(name, value)| (name, value)));
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

fn value_after(changes: &[(String, Option<OsString>)], name: &str) -> Option<OsString> {
    let changed = changes.iter().rfind(|(changed, _)| changed == name);
    changed.map_or_else(|| std::env::var_os(name), |(_, value)| value.clone())
}
