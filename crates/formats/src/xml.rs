//! Hadoop's `StreamXmlRecordReader`: a record runs from one mark to the end of another.

use std::io;
use std::ops::Range;

use mapmill_job::{Settings, properties};
use memchr::memmem::Finder;
use regex::bytes::Regex;

use crate::window::Window;

pub(crate) enum Marks {
    Plain(Box<[Finder<'static>; 2]>),
    /// With `slowmatch`, they are patterns and do not count inside CDATA.
    Patterns([Regex; 2]),
}

impl Marks {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let marks = [properties::XML_BEGIN, properties::XML_END].map(|it| settings.optional(&it).unwrap_or_default());
        if !settings.get(&properties::XML_PATTERNS) {
            return Ok(Self::Plain(Box::new(marks.map(|mark| Finder::new(&mark).into_owned()))));
        }
        let marks = marks.map(|mark| crate::java::pattern(&mark));
        let [begin, end] = marks.map(|mark| Regex::new(&format!(r"(?<data>(?s-u)CDATA\[.*?(\]\]>|\z))|{mark}")));
        Ok(Self::Patterns([begin.map_err(io::Error::other)?, end.map_err(io::Error::other)?]))
    }

    /// The next record, if it starts before `end`. As in Hadoop, one that never ends is not a record.
    pub fn next_record<'a>(&self, window: &'a mut Window, end: u64) -> io::Result<Option<&'a [u8]>> {
        let has_begun = match self {
            Self::Plain(marks) => window.skip_to(&marks[0])?,
            Self::Patterns([begin, _]) => {
                let found = window.find(|window| outside_data(begin, window.unread()))?;
                found.map(|mark| window.take(mark.start)).is_some()
            }
        };
        if !has_begun || window.offset >= end {
            return Ok(None);
        }
        let length = window.find(|window| match self {
            Self::Plain(marks) => marks[1].find(window.unread()).map(|start| start + marks[1].needle().len()),
            Self::Patterns([_, end]) => outside_data(end, window.unread()).map(|mark| mark.end.max(1)),
        })?;
        Ok(length.map(|length| window.take(length)))
    }
}

fn outside_data(pattern: &Regex, bytes: &[u8]) -> Option<Range<usize>> {
    pattern.captures_iter(bytes).find(|found| found.name("data").is_none()).map(|found| found.get_match().range())
}
