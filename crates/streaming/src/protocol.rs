//! How records become the bytes that a command reads, and the bytes that it writes become records.

use mapmill_engine::{Batch, Collect, Field, Span};
use mapmill_formats::typed_bytes::{self, Flaw};
use mapmill_formats::{Kind, Kinds};
use mapmill_job::{Error, LineEnds, MAX_RECORD_BYTES, Result};

use crate::{Feed, KeySplitter, OutputMode};

/// Turns records into bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Encoder {
    /// Hadoop's `TextInputWriter`, with this between key and value.
    Lines(String),
    /// The same, without the key.
    Values,
    /// The same, without the value.
    Keys,
    /// Hadoop's `TextOutputFormat`, with this between key and value.
    Part(String),
    /// Each field after its length.
    RawBytes,
    /// Each field after its type.
    TypedBytes,
}

impl Encoder {
    /// For a command that reads the protocol of this name. Text is written as `text` says.
    pub(crate) fn of_protocol(name: Option<String>, text: Self) -> Result<Self> {
        match name.map(|name| name.trim().to_ascii_lowercase()).as_deref() {
            None | Some("text") => Ok(text),
            Some("keyonlytext") => Ok(Self::Keys),
            Some("rawbytes") => Ok(Self::RawBytes),
            Some("typedbytes") => Ok(Self::TypedBytes),
            Some(other) => Err(Error::Invalid(format!(
                "mapmill does not support the protocol {other}: it has text, keyonlytext, rawbytes and typedbytes"
            ))),
        }
    }

    /// Appends a record.
    #[inline(always)]
    pub fn write(&self, kinds: Kinds, key: Field<'_>, value: Field<'_>, out: &mut Vec<u8>) {
        let (Self::Lines(separator) | Self::Part(separator), [Kind::Text, Kind::Text]) = (self, kinds) else {
            return self.write_other(kinds, [key.bytes(), value.bytes()], out);
        };
        key.append_to(out);
        match separator.as_bytes() {
            [] => {}
            &[byte] => out.push(byte),
            separator => out.extend_from_slice(separator),
        }
        value.append_to(out);
        out.push(b'\n');
    }

    fn write_other(&self, kinds: Kinds, fields: [&[u8]; 2], out: &mut Vec<u8>) {
        let fields = kinds.into_iter().zip(fields);
        let (shown, separator) = match self {
            Self::RawBytes => return fields.for_each(|(kind, field)| typed_bytes::write_raw(kind, field, out)),
            Self::TypedBytes => return fields.for_each(|(kind, field)| typed_bytes::write(kind, field, out)),
            Self::Lines(separator) => ([true; 2], &**separator),
            Self::Values => ([false, true], ""),
            Self::Keys => ([true, false], ""),
            Self::Part(separator) => (kinds.map(|kind| kind != Kind::Null), &**separator),
        };
        for (index, ((kind, field), _)) in fields.zip(shown).filter(|(_, is_shown)| *is_shown).enumerate() {
            out.extend_from_slice(if index == 0 { b"" } else { separator.as_bytes() });
            match kind {
                Kind::Bytes | Kind::Typed if !matches!(self, Self::Part(_)) => out.extend_from_slice(field),
                _ => kind.write_text(field, out),
            }
        }
        out.extend(shown.contains(&true).then_some(b'\n'));
    }
}

/// Turns a command's output into records.
#[derive(Clone)]
pub enum Decoder {
    /// Lines that end like this, cut into key and value.
    Lines(Box<KeySplitter>, LineEnds),
    /// Lines that are all key.
    Keys,
    /// Each field after its length.
    RawBytes,
    /// Each field after its type.
    TypedBytes,
}

impl Decoder {
    /// For a command that writes the protocol of this name. Text is read as `text` says.
    pub(crate) fn of_protocol(name: Option<String>, text: Self) -> Result<Self> {
        Ok(match Encoder::of_protocol(name, Encoder::Values)? {
            Encoder::Keys => Self::Keys,
            Encoder::RawBytes => Self::RawBytes,
            Encoder::TypedBytes => Self::TypedBytes,
            _ => text,
        })
    }

    /// The kinds of its records.
    pub fn kinds(&self) -> Kinds {
        match self {
            Self::Lines(..) => [Kind::Text; 2],
            Self::Keys => [Kind::Text, Kind::Null],
            Self::RawBytes => [Kind::Bytes; 2],
            Self::TypedBytes => [Kind::Typed; 2],
        }
    }

    /// Passes on the records of the output that `run` gives, in the mode that it is told.
    pub fn read(&self, run: impl FnOnce(OutputMode, Feed<'_>) -> Result<()>, next: &mut dyn Collect) -> Result<()> {
        match self {
            Self::Lines(keys, ends) => return run(OutputMode::Lines(*ends), &mut |lines| keys.split(lines, next)),
            Self::Keys => {
                return run(OutputMode::Lines(LineEnds::Any), &mut |lines| KeySplitter::whole_lines(lines, next));
            }
            Self::RawBytes | Self::TypedBytes => {}
        }
        let (mut pending, mut next_try) = (Vec::new(), 0);
        run(OutputMode::Raw, &mut |bytes| {
            pending.extend_from_slice(bytes);
            // Trying again only at twice the size keeps a huge record from being walked over and over.
            if pending.len() >= next_try {
                self.take_records(&mut pending, next)?;
                next_try = 2 * pending.len();
            }
            if next_try > 2 * MAX_RECORD_BYTES { Err(Error::RecordTooLarge) } else { Ok(()) }
        })?;
        self.take_records(&mut pending, next)?;
        if pending.is_empty() { Ok(()) } else { Err(self.complaint("ends in the middle of a record", &pending)) }
    }

    fn take_records(&self, bytes: &mut Vec<u8>, next: &mut dyn Collect) -> Result<()> {
        let field = |start: usize| match self {
            Self::RawBytes => typed_bytes::take_counted(&mut &bytes[start..]).map(|it| start + 4..start + 4 + it.len()),
            _ => typed_bytes::length(&bytes[start..]).map(|length| start..start + length),
        };
        let (mut spans, mut end) = (Vec::new(), 0);
        loop {
            match field(end).and_then(|key| Ok((field(key.end)?, key))) {
                Ok((value, key)) => {
                    end = value.end;
                    spans.push(Span::new(key, value));
                }
                Err(Flaw::Unfinished) => break,
                Err(Flaw::Invalid) => return Err(self.complaint("is not valid", &bytes[end..])),
            }
        }
        spans.chunks(Batch::RECORDS).try_for_each(|spans| next.collect(Batch { bytes, spans }))?;
        bytes.drain(..end);
        Ok(())
    }

    fn complaint(&self, what: &str, rest: &[u8]) -> Error {
        let protocol = if matches!(self, Self::RawBytes) { "rawbytes" } else { "typedbytes" };
        Error::User(format!(
            "the command's {protocol} output {what}, at `{}`",
            rest[..rest.len().min(40)].escape_ascii()
        ))
    }
}
