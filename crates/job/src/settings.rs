//! A job's settings: text by name, checked when set and typed when read.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::properties::{self, Definition};
use crate::{Error, Result, Site, variables};

/// A setting that mapmill reads, with the type of its value.
pub struct Property<T> {
    pub(crate) definition: Definition,
    pub(crate) value: PhantomData<T>,
}

impl<T> Property<T> {
    /// The current name.
    pub const fn name(&self) -> &'static str {
        self.definition.name
    }
}

/// A type that a property can have.
pub trait Value: Sized {
    const EXPECTED: &str;
    fn parse(text: &str) -> Option<Self>;
}

impl Value for String {
    const EXPECTED: &str = "text";
    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl Value for bool {
    const EXPECTED: &str = "true or false";
    fn parse(text: &str) -> Option<Self> {
        text.trim().to_ascii_lowercase().parse().ok()
    }
}

macro_rules! numeric_values {
    ($($type:ty = $expected:literal,)*) => {$(
        impl Value for $type {
            const EXPECTED: &str = $expected;
            fn parse(text: &str) -> Option<Self> {
                text.trim().parse().ok()
            }
        }
    )*};
}

numeric_values! {
    u32 = "a whole number, 0 or more",
    u64 = "a whole number, 0 or more",
    i64 = "a whole number",
    f64 = "a number",
    std::num::NonZeroU32 = "a whole number, 1 or more",
    ByteSize = "a size such as 512M or 2G",
    Priority = "a whole number, VERY_HIGH, HIGH, NORMAL, LOW, VERY_LOW or DEFAULT",
}

/// A count, for which Hadoop takes a negative number as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lenient(pub u64);

impl Value for Lenient {
    const EXPECTED: &str = i64::EXPECTED;
    fn parse(text: &str) -> Option<Self> {
        i64::parse(text).map(|number| Self(number.max(0) as u64))
    }
}

/// Where a job runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    /// On this machine.
    Local,
    /// On a YARN cluster.
    Yarn,
}

impl Value for Framework {
    const EXPECTED: &str = "local or yarn";
    fn parse(text: &str) -> Option<Self> {
        match text.trim() {
            "local" => Some(Self::Local),
            "yarn" => Some(Self::Yarn),
            _ => None,
        }
    }
}

/// A job's priority in its queue. A higher one goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Priority(pub i32);

impl FromStr for Priority {
    type Err = std::num::ParseIntError;

    /// The names are numbered as in Hadoop's `TypeConverter.toYarnApplicationPriority`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"].iter().position(|&name| name == text);
        named.map_or_else(|| text.parse(), |number| Ok(number as i32)).map(Self)
    }
}

/// A number of bytes, written with an optional binary suffix: `64K`, `512M`, `1.5G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.to_ascii_uppercase();
        let unit = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(&unit);
        let power = ["", "K", "M", "G", "T"].iter().position(|&known| known == unit);
        match (number.trim().parse::<f64>(), power) {
            (Ok(number), Some(power)) if number >= 0.0 => Ok(Self((number * 1024f64.powi(power as i32)) as u64)),
            _ => Err(format!("expected {}", Self::EXPECTED)),
        }
    }
}

/// Settings by Hadoop's property names. Names that mapmill does not know are kept for the job's own use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, String>);

/// The property that an unknown name is very like, if there is one.
fn nearest_name(name: &str) -> Option<&'static str> {
    let mixed_up = [name.replacen("mapreduce.", "mapred.", 1), name.replacen("mapred.", "mapreduce.", 1)];
    let distance = |known: &str| match mixed_up.iter().any(|name| name == known) {
        true => 1,
        false => strsim::osa_distance(&name.to_ascii_lowercase(), &known.to_ascii_lowercase()),
    };
    let near = properties::ALL.iter().flat_map(|it| it.names().map(|known| (distance(known), it.name)));
    near.min().filter(|&(distance, _)| distance <= 2).map(|(_, meant)| meant)
}

impl Settings {
    /// Sets a property by its current or old name, and refuses a value of the wrong type.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let definition = properties::find(name);
        // A value with a variable in it is checked once that is expanded.
        if !value.contains("${") {
            check(name, value)?;
        }
        if definition.is_none() && name.starts_with("mapmill.") {
            let hint = nearest_name(name).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
            return Err(Error::Invalid(format!("mapmill has no property named {name}{hint}")));
        }
        self.0.insert(definition.map_or(name, |definition| definition.name).to_owned(), value.to_owned());
        Ok(())
    }

    /// Puts the site's values under these, and its final ones over them. Then it expands variables, and gives a job
    /// for a cluster the defaults that hold there. Returns what the user should hear about that.
    pub fn resolve(&mut self, site: &Site) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for (name, entry) in site.entries() {
            match (self.0.get(name), &entry.value) {
                (Some(given), value) if entry.is_final && Some(given) != value.as_ref() => {
                    notices.push(format!("{name} is final in {}, so the job cannot set it", entry.file.display()));
                    self.0.remove(name);
                }
                (Some(_), _) => continue,
                (None, _) => {}
            }
            self.0.extend(entry.value.clone().map(|value| (name.to_owned(), value)));
        }
        let expand = |(name, value): (&String, &String)| {
            let value = variables::expand(value, self)?;
            check(name, &value).map(|()| (name.clone(), value))
        };
        self.0 = self.0.iter().map(expand).collect::<Result<_>>()?;
        for definition in properties::ALL {
            if let Some(default) = definition.yarn_default.filter(|_| self.is_for_yarn()) {
                self.0.entry(definition.name.into()).or_insert_with(|| default.into());
            }
        }
        Ok(notices)
    }

    /// Replaces each `${name}` in a text.
    pub fn expand(&self, text: &str) -> Result<String> {
        variables::expand(text, self)
    }

    /// Whether the job runs on a YARN cluster.
    pub fn is_for_yarn(&self) -> bool {
        self.optional(&properties::FRAMEWORK) == Some(Framework::Yarn)
    }

    /// Every property that is set, under its current name.
    pub fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// A remark on each name that is set, that mapmill does not know, and that is very like one that it does.
    pub fn misspellings(&self) -> impl Iterator<Item = String> {
        let lists = [properties::MAP_ENVIRONMENT, properties::REDUCE_ENVIRONMENT, properties::SITE_ENVIRONMENT];
        let is_variable = move |list: &str| lists.iter().any(|it| it.name() == list);
        self.0
            .keys()
            .filter(move |name| name.rsplit_once('.').is_some_and(|(start, _)| !is_variable(start)))
            .filter(|name| properties::find(name).is_none())
            .filter_map(|name| Some(format!("{name} does nothing; did you mean {}?", nearest_name(name)?)))
    }

    /// The items of a property that is a comma-separated list.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.text(name).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// Whether a property that is not in the table has this word as its value.
    pub fn says(&self, name: &str, word: &str) -> bool {
        self.text(name).is_some_and(|value| value.trim().eq_ignore_ascii_case(word))
    }

    /// Returns a property to its default.
    pub fn unset(&mut self, name: &str) {
        self.0.remove(properties::find(name).map_or(name, |definition| definition.name));
    }

    /// The text of any property, or its default.
    pub fn text(&self, name: &str) -> Option<&str> {
        let definition = properties::find(name);
        let given = self.0.get(definition.map_or(name, |definition| definition.name));
        given.map(String::as_str).or_else(|| definition?.default)
    }

    /// The value of a property, if it is set or has a default.
    pub fn optional<T: Value>(&self, property: &Property<T>) -> Option<T> {
        T::parse(self.0.get(property.name()).map(String::as_str).or(property.definition.default)?)
    }

    /// The value of a property that has a default.
    pub fn get<T: Value>(&self, property: &Property<T>) -> T {
        self.optional(property).expect("the property has a default")
    }

    /// Every property that is set or has a default, under its current name and under each old one.
    pub fn all_spellings(&self) -> impl Iterator<Item = (&str, &str)> {
        let known = properties::ALL.iter().filter_map(|definition| Some((definition, self.text(definition.name)?)));
        let known = known.flat_map(|(definition, value)| definition.names().map(move |name| (name, value)));
        known.chain(self.given())
    }
}

/// Properties as a file of Hadoop's. XML cannot hold most control characters, so those are left out.
pub fn settings_as_xml<'a>(properties: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let escape = |text: &str| {
        let text = text.replace(|it: char| it < ' ' && !"\t\n\r".contains(it), "");
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    };
    let property =
        |(name, value)| format!("<property><name>{}</name><value>{}</value></property>\n", escape(name), escape(value));
    format!("<configuration>\n{}</configuration>", properties.map(property).collect::<String>())
}

fn check(name: &str, value: &str) -> Result<()> {
    let checked = properties::find(name).map_or(Ok(()), |definition| (definition.check)(value));
    checked.map_err(|expected| Error::Invalid(format!("{name} must be {expected}, not `{value}`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_names_set_the_current_property() {
        let mut settings = Settings::default();
        settings.set("mapred.reduce.tasks", " 7").unwrap();
        assert_eq!(settings.get(&properties::REDUCES), 7);
    }

    #[test]
    fn a_value_of_the_wrong_type_is_refused_by_name() {
        let error = Settings::default().set("mapreduce.job.reduces", "many").unwrap_err();
        assert_eq!(error.to_string(), "mapreduce.job.reduces must be a whole number, 0 or more, not `many`");
    }

    #[test]
    fn sizes_take_binary_suffixes() {
        for (text, bytes) in [("17", 17), ("64k", 65536), ("1.5G", 3 << 29), ("2MiB", 2 << 20), ("3 MB", 3 << 20)] {
            assert_eq!(text.parse(), Ok(ByteSize(bytes)));
        }
        assert!(["", "M", "-1M", "3X"].iter().all(|text| text.parse::<ByteSize>().is_err()));
    }

    #[test]
    fn every_default_has_its_propertys_type() {
        for definition in properties::ALL {
            let mut defaults = definition.default.into_iter().chain(definition.yarn_default);
            assert!(defaults.all(|text| (definition.check)(text).is_ok()), "{}", definition.name);
        }
    }
}
