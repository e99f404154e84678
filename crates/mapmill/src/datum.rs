//! The types that keys and values can have.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoding::{self, Error, Result, TextLine};

/// A type that can be a key or a value: `str`, `[u8]`, or any type with `Clone`, `Serialize` and `Deserialize`.
///
/// Keys sort by their serialized form, which for derived code is as `#[derive(Ord)]` would sort them: field by field,
/// variants in order, and `Reverse` in reverse. Floats sort as `total_cmp` does. For a hand-written `Ord`, or a
/// `Reverse` hidden by `#[serde(transparent)]`, use [`Flow::sort_by`](crate::Flow::sort_by). Two keys are equal when
/// they serialize alike, so a key must not hold a `HashMap` or a `HashSet`.
///
/// `str` and `[u8]` are never copied to the heap on their way to a reducer.
pub trait Datum: Serialize + ToOwned + Send + Sync + 'static {
    #[doc(hidden)]
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        encoding::encode(self, out)
    }

    #[doc(hidden)]
    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>>;

    #[doc(hidden)]
    #[inline(always)]
    fn add_to(&self, line: &mut TextLine<'_>) -> Result<()> {
        line.add(self)
    }
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Datum for T {
    #[inline(always)]
    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        encoding::decode(bytes).map(Cow::Owned)
    }
}

impl Datum for str {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        self.as_bytes().encode(out)
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        std::str::from_utf8(bytes).map(Cow::Borrowed).map_err(Error::new)
    }
}

impl Datum for [u8] {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(self);
        Ok(())
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        Ok(Cow::Borrowed(bytes))
    }

    #[inline(always)]
    fn add_to(&self, line: &mut TextLine<'_>) -> Result<()> {
        line.add_field(self);
        Ok(())
    }
}

/// What can be emitted where a `T` is wanted: a `&T`, a number, a `&str` for a `String`, a slice for a `Vec`, or a
/// tuple of such. So `(word, 7)` serves for a `(String, u64)` without allocating.
///
/// A struct that borrows can stand in for one that owns, if it has the same fields in the same order:
///
/// ```
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Visit { page: String, time: u64 }
///
/// #[derive(serde::Serialize)]
/// struct VisitRef<'a> { page: &'a str, time: u64 }
///
/// impl mapmill::Lend<Visit> for VisitRef<'_> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be emitted as a `{T}`",
    note = "a reference to a `{T}` always can: try putting `&` in front"
)]
pub trait Lend<T: ?Sized>: Serialize {
    #[doc(hidden)]
    #[inline(always)]
    fn encode_lent(&self, out: &mut Vec<u8>) -> Result<()> {
        encoding::encode(self, out)
    }
}

impl<T: Datum + ?Sized> Lend<T> for &T {
    #[inline(always)]
    fn encode_lent(&self, out: &mut Vec<u8>) -> Result<()> {
        T::encode(self, out)
    }
}

macro_rules! lend_by_value {
    ($($type:ty),*) => { $(impl Lend<$type> for $type {})* };
}

lend_by_value!((), bool, char, String, f32, f64, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

impl Lend<String> for &str {}
impl Lend<str> for String {}
impl Lend<str> for &String {}
impl<T: Datum> Lend<Vec<T>> for &[T] {}
impl<T: Datum> Lend<Vec<T>> for Vec<T> {}
impl<T, L: Lend<T>> Lend<Option<T>> for Option<L> {}
impl<T, L: Lend<T>> Lend<Reverse<T>> for Reverse<L> {}

macro_rules! lend_as_bytes {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Lend<[u8]> for $type where Self: Serialize {
            #[inline(always)]
            fn encode_lent(&self, out: &mut Vec<u8>) -> Result<()> {
                <[u8]>::encode(self.as_ref(), out)
            }
        }
    )*};
}

lend_as_bytes!([] &str, [] String, [] Vec<u8>, [] &Vec<u8>, [const N: usize] &[u8; N]);

macro_rules! lend_tuples {
    ($(($($owned:ident $lent:ident),*))*) => {
        $(impl<$($owned, $lent: Lend<$owned>),*> Lend<($($owned,)*)> for ($($lent,)*) {})*
    };
}

lend_tuples! {
    (A LA, B LB)
    (A LA, B LB, C LC)
    (A LA, B LB, C LC, D LD)
    (A LA, B LB, C LC, D LD, E LE)
    (A LA, B LB, C LC, D LD, E LE, F LF)
}
