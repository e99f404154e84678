//! Hadoop's `FieldSelectionHelper`: a key and a value made of some fields of a line.

use mapmill_job::{Error, Property, Result, Settings, properties};
use regex::Regex;

/// More than any line has, and few enough to list.
const LAST_FIELD: usize = 1_000_000;

/// Which fields make the key, and which the value.
pub struct Selection {
    pub(super) separator: String,
    pattern: Regex,
    /// For each, the numbers of fields, and the one from which all others follow.
    parts: [(Vec<usize>, Option<usize>); 2],
}

impl Selection {
    pub(super) fn new(settings: &Settings, property: &Property<String>) -> Result<Self> {
        let (separator, spec) = (settings.get(&properties::SELECTION_SEPARATOR), settings.get(property));
        let pattern = Regex::new(&mapmill_formats::java::pattern(&separator));
        let pattern =
            pattern.map_err(|error| Error::Invalid(format!("{}: {error}", properties::SELECTION_SEPARATOR.name())))?;
        let invalid = || Error::Invalid(format!("{} must be of the form 3,1-2:4-, not `{spec}`", property.name()));
        let mut lists = spec.split(':');
        let [key, value] = [(); 2].map(|()| parse_list(lists.next().unwrap_or_default()).ok_or_else(invalid));
        // Hadoop drops an open range from the key.
        Ok(Self { separator, pattern, parts: [(key?.0, None), value?] })
    }

    /// The key and the value, or `None` for one that has no fields.
    pub(super) fn select(&self, line: &str) -> [Option<String>; 2] {
        // Java's `split` drops empty fields at the end, and one at the start that an empty match makes.
        let mut fields: Vec<_> = self.pattern.split(line).skip(self.pattern.is_match("").into()).collect();
        fields.truncate(
            fields.iter().rposition(|field| !field.is_empty()).map_or(line.is_empty().into(), |last| last + 1),
        );
        self.parts.each_ref().map(|(numbers, rest)| {
            let numbers = (!numbers.is_empty() || rest.is_some()).then_some(numbers)?.iter().copied();
            let chosen = numbers.chain(rest.map_or(0..0, |first| first..fields.len()));
            let mut text: String =
                chosen.flat_map(|it| [fields.get(it).copied().unwrap_or_default(), &self.separator]).collect();
            // One character, however long the separator is.
            text.pop();
            Some(text)
        })
    }
}

fn parse_list(list: &str) -> Option<(Vec<usize>, Option<usize>)> {
    let number = |text: &str| text.parse().ok().filter(|&number| number <= LAST_FIELD);
    let (mut numbers, mut rest) = (Vec::new(), None);
    for item in list.split(',').filter(|item| !item.is_empty()) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let first = if first.is_empty() { 0 } else { number(first)? };
        if last.is_empty() { rest = Some(first) } else { numbers.extend(first..=number(last)?) }
    }
    Some((numbers, rest))
}
