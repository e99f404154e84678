//! Hadoop's `Writable` types.
//!
//! Between stages, a key or value is bytes of a known [`Kind`], which sort as Hadoop sorts that type. Text and bytes are
//! themselves, and every number takes eight.

use std::io::{self, Write};

use mapmill_job::{Error, Result};

use crate::{java, typed_bytes};

macro_rules! kinds {
    ($($variant:ident = $class:literal,)*) => {
        /// A class of Hadoop's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $(#[doc = $class] $variant,)*
        }

        impl Kind {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in Java.
            pub fn class(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("org.apache.hadoop.", $class),)*
                }
            }
        }
    };
}

kinds! {
    Text = "io.Text",
    Bytes = "io.BytesWritable",
    Typed = "typedbytes.TypedBytesWritable",
    Null = "io.NullWritable",
    Boolean = "io.BooleanWritable",
    Byte = "io.ByteWritable",
    Short = "io.ShortWritable",
    Int = "io.IntWritable",
    Long = "io.LongWritable",
    VInt = "io.VIntWritable",
    VLong = "io.VLongWritable",
    Float = "io.FloatWritable",
    Double = "io.DoubleWritable",
}

/// The kinds of a record's key and value.
pub type Kinds = [Kind; 2];

/// A key or value of one of Hadoop's types.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Writable<'a> {
    /// `Text`, which is usually UTF-8 but need not be.
    Text(&'a [u8]),
    /// `BytesWritable`, or the encoded form of a `TypedBytesWritable`.
    Bytes(&'a [u8]),
    /// `NullWritable`.
    Null,
    /// `BooleanWritable`.
    Boolean(bool),
    /// A whole number of any width.
    Integer(i64),
    /// `FloatWritable` or `DoubleWritable`.
    Float(f64),
}

const SIGN: u64 = 1 << 63;

impl<'a> Writable<'a> {
    /// Its bytes, if it is `Text` or `Bytes`.
    #[inline]
    pub fn bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) => Ok(bytes),
            other => Err(Error::User(format!("{other:?} is neither text nor bytes"))),
        }
    }

    /// Appends the form that it has between stages.
    #[doc(hidden)]
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        let ordered = match self {
            Self::Text(bytes) | Self::Bytes(bytes) => return out.extend_from_slice(bytes),
            Self::Null => return,
            Self::Boolean(truth) => u64::from(truth) ^ SIGN,
            Self::Integer(number) => number as u64 ^ SIGN,
            Self::Float(number) if number.is_sign_negative() => !number.to_bits(),
            Self::Float(number) => number.to_bits() ^ SIGN,
        };
        out.extend_from_slice(&ordered.to_be_bytes());
    }
}

impl Kind {
    /// The kind of a class, which must be one that mapmill has.
    pub fn of_class(class: &str) -> Result<Self> {
        let known = Self::ALL.iter().find(|kind| java::simple_name(kind.class()) == java::simple_name(class));
        known.copied().ok_or_else(|| Error::Invalid(format!("{class} is a Java class that mapmill does not have")))
    }

    /// Reads the form that a key or value has between stages.
    #[inline]
    pub fn view(self, field: &[u8]) -> Writable<'_> {
        let ordered = || u64::from_be_bytes(field.try_into().unwrap_or_default());
        match self {
            Self::Text => Writable::Text(field),
            Self::Bytes | Self::Typed => Writable::Bytes(field),
            Self::Null => Writable::Null,
            Self::Boolean => Writable::Boolean(ordered() != SIGN),
            Self::Float | Self::Double if ordered() < SIGN => Writable::Float(f64::from_bits(!ordered())),
            Self::Float | Self::Double => Writable::Float(f64::from_bits(ordered() ^ SIGN)),
            _ => Writable::Integer((ordered() ^ SIGN) as i64),
        }
    }

    /// Appends what `toString` gives, except that text stays as it is.
    pub fn write_text(self, field: &[u8], out: &mut Vec<u8>) {
        let _ = match (self.view(field), self) {
            (Writable::Text(text), _) => out.write_all(text),
            (Writable::Bytes(bytes), Self::Typed) => out.write_all(typed_bytes::to_text(bytes).as_bytes()),
            (Writable::Bytes(bytes), _) => {
                let separators = std::iter::once("").chain(std::iter::repeat(" "));
                separators.zip(bytes).try_for_each(|(separator, byte)| write!(out, "{separator}{byte:02x}"))
            }
            (Writable::Null, _) => out.write_all(b"(null)"),
            (Writable::Boolean(truth), _) => write!(out, "{truth}"),
            (Writable::Integer(number), _) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
            (Writable::Float(number), Self::Float) => out.write_all(java::float_text(number as f32).as_bytes()),
            (Writable::Float(number), _) => out.write_all(java::float_text(number).as_bytes()),
        };
    }

    /// Appends what the class's `write` does.
    pub fn serialize(self, field: &[u8], out: &mut Vec<u8>) {
        match (self.view(field), self.width()) {
            (Writable::Text(text), _) => {
                java::write_vlong(text.len() as i64, out);
                out.extend_from_slice(text);
            }
            (Writable::Bytes(bytes), _) => write_with_length(bytes, out),
            (Writable::Null, _) => {}
            (Writable::Boolean(truth), _) => out.push(truth.into()),
            (Writable::Integer(number), None) => java::write_vlong(number, out),
            (Writable::Integer(number), Some(width)) => out.extend_from_slice(&number.to_be_bytes()[8 - width..]),
            (Writable::Float(number), Some(4)) => out.extend_from_slice(&(number as f32).to_be_bytes()),
            (Writable::Float(number), _) => out.extend_from_slice(&number.to_be_bytes()),
        }
    }

    /// The reverse of [`Self::serialize`].
    pub(crate) fn deserialize(self, mut stored: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let wrong = || io::Error::other(format!("a record does not hold a whole {}", self.class()));
        let signed =
            |bytes: &[u8]| bytes.iter().skip(1).fold(i64::from(bytes[0] as i8), |sum, &it| sum << 8 | i64::from(it));
        let writable = match self {
            _ if self.width().is_some_and(|width| width != stored.len()) => return Err(wrong()),
            Self::Text if java::read_vlong(&mut stored)? == stored.len() as i64 => Writable::Text(stored),
            Self::Bytes | Self::Typed if stored.len() >= 4 && signed(&stored[..4]) + 4 == stored.len() as i64 => {
                Writable::Bytes(&stored[4..])
            }
            Self::Text | Self::Bytes | Self::Typed => return Err(wrong()),
            Self::Null => Writable::Null,
            Self::Boolean => Writable::Boolean(stored[0] != 0),
            Self::VInt | Self::VLong => Writable::Integer(java::read_vlong(&mut stored)?),
            Self::Float => Writable::Float(f32::from_bits(signed(stored) as u32).into()),
            Self::Double => Writable::Float(f64::from_bits(signed(stored) as u64)),
            Self::Byte | Self::Short | Self::Int | Self::Long => Writable::Integer(signed(stored)),
        };
        writable.encode(out);
        Ok(())
    }

    /// What the class's `hashCode` gives.
    pub fn hash(self, field: &[u8]) -> i32 {
        match self.view(field) {
            Writable::Text(bytes) | Writable::Bytes(bytes) => {
                java::hash(1, bytes.iter().map(|&it| i32::from(it as i8)))
            }
            Writable::Null => 0,
            Writable::Boolean(truth) => i32::from(!truth),
            Writable::Integer(number) => number as i32,
            Writable::Float(number) if self == Self::Float => (number as f32).to_bits() as i32,
            Writable::Float(number) => number.to_bits() as i32,
        }
    }

    /// The size of the serialised form, if that is fixed.
    fn width(self) -> Option<usize> {
        match self {
            Self::Boolean | Self::Byte => Some(1),
            Self::Short => Some(2),
            Self::Int | Self::Float => Some(4),
            Self::Long | Self::Double => Some(8),
            _ => None,
        }
    }
}

/// Appends bytes after their length, as Java's `writeInt` gives that.
pub(crate) fn write_with_length(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}
