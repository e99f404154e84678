//! Serde values as bytes that sort as the values do, and as lines of text.

mod decode;
mod ordered;
mod text;
mod walk;

use std::any::type_name;
use std::cmp::Reverse;
use std::fmt::Display;
use std::sync::Arc;

use mapmill_job::Error as JobError;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use text::TextLine;

/// Why a value cannot be encoded or decoded.
#[derive(Debug, thiserror::Error)]
#[error("cannot encode or decode a key or value: {0}")]
pub struct Error(Box<str>);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string().into())
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self::User(error.to_string())
    }
}

/// Appends the ordered encoding of a value.
#[inline(always)]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    walk::Walker(&mut ordered::Encoder::new(out)).visit(value)
}

/// Decodes what [`encode`] wrote for a value of the same type.
#[inline(always)]
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    decode::Decoder::decode_all(bytes)
}

/// Serde passes over `Reverse` as if it were not there, which would sort such a key the wrong way in silence. Only its
/// name gives it away. The compiler works this out, so it costs nothing at run time.
#[inline(always)]
fn is_reverse<T: ?Sized>() -> bool {
    let name = type_name::<T>().as_bytes();
    let ([b'&', b'&', name @ ..] | [b'&', name @ ..] | name) = name;
    // The compiler is asked for these names too, since another release of it may spell them otherwise.
    let starts_as = |sample: &str, end: &str| name.starts_with(&sample.as_bytes()[..sample.len() - end.len()]);
    starts_as(type_name::<Reverse<()>>(), "()>")
        || starts_as(type_name::<Box<Reverse<()>>>(), "()>>")
        || starts_as(type_name::<Arc<Reverse<()>>>(), "()>>")
}

#[cfg(test)]
mod tests;
