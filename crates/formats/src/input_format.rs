//! Hadoop's input formats.

use mapmill_job::{Error, Result, Settings, properties};

use crate::{Kind, Kinds, java};

/// How files are cut into splits and records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// `TextInputFormat`: each line after its offset.
    Text,
    /// `CombineTextInputFormat`: the same, with many files in a split.
    CombinedText,
    /// `NLineInputFormat`: the same, with so many lines in a split.
    NLine,
    /// `KeyValueTextInputFormat`: each line, cut at a separator.
    KeyValue,
    /// `StreamXmlRecordReader`: what stands between two marks, as the key.
    Xml,
    /// `FixedLengthInputFormat`: so many bytes, after their offset.
    FixedLength,
    /// `SequenceFileInputFormat`.
    Sequence,
    /// `CombineSequenceFileInputFormat`.
    CombinedSequence,
    /// `SequenceFileAsTextInputFormat`.
    SequenceAsText,
    /// `SequenceFileAsBinaryInputFormat`: keys and values of any class, as they are stored.
    SequenceAsBinary,
    /// `AutoInputFormat`: a SequenceFile or text, by what each file starts with.
    Auto,
}

impl InputFormat {
    /// The format that a job's settings name.
    pub fn of(settings: &Settings) -> Result<Self> {
        let Some(class) = settings.optional(&properties::INPUT_FORMAT) else { return Ok(Self::Text) };
        let missing = |class: &str| {
            let hint = match class {
                _ if class.contains(".mapreduce.") => "; streaming takes those in org.apache.hadoop.mapred",
                "StreamXmlRecord" => "; did you mean StreamXmlRecordReader?",
                _ => "",
            };
            Error::Invalid(format!("mapmill does not support the input format {class}{hint}"))
        };
        let format = match java::simple_name(&class)
            .filter(|_| !class.contains(".mapreduce."))
            .ok_or_else(|| missing(&class))?
        {
            "TextInputFormat" => Self::Text,
            "CombineTextInputFormat" => Self::CombinedText,
            "NLineInputFormat" => Self::NLine,
            "KeyValueTextInputFormat" => Self::KeyValue,
            "FixedLengthInputFormat" => Self::FixedLength,
            "SequenceFileInputFormat" => Self::Sequence,
            "CombineSequenceFileInputFormat" => Self::CombinedSequence,
            "SequenceFileAsTextInputFormat" => Self::SequenceAsText,
            "SequenceFileAsBinaryInputFormat" => Self::SequenceAsBinary,
            "AutoInputFormat" => Self::Auto,
            "StreamInputFormat" => match settings.optional(&properties::RECORD_READER) {
                Some(reader) if java::simple_name(&reader) == Some("StreamXmlRecordReader") => Self::Xml,
                Some(reader) if !reader.contains("LineRecordReader") => return Err(missing(&reader)),
                _ => Self::KeyValue,
            },
            _ => return Err(missing(&class)),
        };
        let needed: &[_] = match format {
            Self::Xml => &[properties::XML_BEGIN.name(), properties::XML_END.name()],
            Self::FixedLength => &[properties::RECORD_LENGTH.name()],
            _ => &[],
        };
        let unset = needed.iter().find(|name| settings.text(name).is_none_or(str::is_empty));
        unset.map_or(Ok(format), |name| Err(Error::Invalid(format!("the input format needs {name}"))))
    }

    /// The kinds of its records, unless each file says.
    pub fn kinds(self) -> Option<Kinds> {
        match self {
            Self::Text | Self::CombinedText | Self::NLine => Some([Kind::Long, Kind::Text]),
            Self::KeyValue | Self::Xml | Self::SequenceAsText => Some([Kind::Text; 2]),
            Self::FixedLength => Some([Kind::Long, Kind::Bytes]),
            Self::SequenceAsBinary => Some([Kind::Bytes; 2]),
            Self::Sequence | Self::CombinedSequence | Self::Auto => None,
        }
    }

    /// Whether a split can have several files.
    pub fn is_combined(self) -> bool {
        matches!(self, Self::CombinedText | Self::CombinedSequence)
    }

    pub(crate) fn is_sequence(self) -> bool {
        matches!(self, Self::Sequence | Self::CombinedSequence | Self::SequenceAsText | Self::SequenceAsBinary)
    }

    /// What ends a record of text, if not a line end.
    pub fn delimiter(self, settings: &Settings) -> Option<String> {
        let is_honoured = matches!(self, Self::Text | Self::CombinedText | Self::Auto);
        settings.optional(&properties::RECORD_DELIMITER).filter(|delimiter| is_honoured && !delimiter.is_empty())
    }
}
