//! Reads what `ordered` writes.

use std::borrow::Cow;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::ordered::{LONG_NUMBER, SIGNED_ZERO, WRAPS_REVERSE};
use super::{Error, Result, is_reverse};

pub(super) struct Decoder<'a> {
    bytes: &'a [u8],
    is_whole_value: bool,
    /// All ones inside a `Reverse`.
    mask: u8,
}

#[cold]
fn mismatch() -> Error {
    Error::new("its type does not read back what it wrote")
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub fn decode_all<T: DeserializeOwned>(bytes: &'a [u8]) -> Result<T> {
        let mut decoder = Self { bytes, is_whole_value: true, mask: 0 };
        let value = decoder.visit(std::marker::PhantomData)?;
        if decoder.bytes.is_empty() { Ok(value) } else { Err(mismatch()) }
    }

    #[inline(always)]
    fn visit<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.maybe_reversed(is_reverse::<S::Value>(), |decoder| seed.deserialize(decoder))
    }

    #[inline(always)]
    fn maybe_reversed<T>(&mut self, is_reversed: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !is_reversed {
            return read(self);
        }
        self.compound().mask ^= 0xff;
        let value = read(self);
        self.mask ^= 0xff;
        value
    }

    #[inline(always)]
    fn compound(&mut self) -> &mut Self {
        self.is_whole_value = false;
        self
    }

    #[inline(always)]
    fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes.split_off_first().ok_or_else(mismatch)? ^ self.mask)
    }

    #[inline(always)]
    fn big_endian(&mut self, length: usize, mask: u8) -> Result<u128> {
        let bytes = self.bytes.split_off(..length).ok_or_else(mismatch)?;
        Ok(bytes.iter().fold(0, |number, byte| number << 8 | u128::from(byte ^ mask ^ self.mask)))
    }

    #[inline(always)]
    fn magnitude(&mut self, first: u8, zero: u8, mask: u8) -> Result<u128> {
        match (first ^ mask).checked_sub(LONG_NUMBER) {
            None => Ok(((first ^ mask) - zero).into()),
            Some(more) => self.big_endian(usize::from(more) + 1, mask),
        }
    }

    #[inline(always)]
    fn unsigned<T: TryFrom<u128>>(&mut self) -> Result<T> {
        let first = self.byte()?;
        self.magnitude(first, 0, 0)?.try_into().map_err(|_| mismatch())
    }

    #[inline(always)]
    fn signed<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let first = self.byte()?;
        let sign = -i128::from(first < SIGNED_ZERO);
        (self.magnitude(first, SIGNED_ZERO, sign as u8)? as i128 ^ sign).try_into().map_err(|_| mismatch())
    }

    #[inline(always)]
    fn float(&mut self) -> Result<f64> {
        let bits = self.big_endian(8, 0)? as u64;
        Ok(f64::from_bits(bits ^ ((!bits as i64 >> 63) as u64 | 1 << 63)))
    }

    fn byte_string(&mut self) -> Result<Vec<u8>> {
        if self.is_whole_value {
            return Ok(std::mem::take(&mut self.bytes).to_vec());
        }
        let mut string = Vec::new();
        loop {
            let zero = memchr::memchr(self.mask, self.bytes).ok_or_else(mismatch)?;
            string.extend(self.bytes[..=zero].iter().map(|byte| byte ^ self.mask));
            self.bytes = &self.bytes[zero + 1..];
            if self.byte()? == 0 {
                string.pop();
                return Ok(string);
            }
        }
    }

    fn string(&mut self) -> Result<String> {
        String::from_utf8(self.byte_string()?).map_err(|_| mismatch())
    }
}

/// Methods that make one call to the visitor.
macro_rules! visits {
    ($($method:ident($($argument:tt: $type:ty),*) => $visit:ident(|$this:pat_param| $value:expr);)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            let $this = self;
            visitor.$visit($value)
        }
    )*};
}

type Names = &'static [&'static str];

impl<'de> de::Deserializer<'de> for &mut Decoder<'_> {
    type Error = Error;

    visits! {
        deserialize_bool() => visit_bool(|it| it.byte()? != 0);
        deserialize_u8() => visit_u8(|it| it.unsigned()?);
        deserialize_u16() => visit_u16(|it| it.unsigned()?);
        deserialize_u32() => visit_u32(|it| it.unsigned()?);
        deserialize_u64() => visit_u64(|it| it.unsigned()?);
        deserialize_u128() => visit_u128(|it| it.unsigned()?);
        deserialize_i8() => visit_i8(|it| it.signed()?);
        deserialize_i16() => visit_i16(|it| it.signed()?);
        deserialize_i32() => visit_i32(|it| it.signed()?);
        deserialize_i64() => visit_i64(|it| it.signed()?);
        deserialize_i128() => visit_i128(|it| it.signed()?);
        deserialize_f32() => visit_f32(|it| it.float()? as f32);
        deserialize_f64() => visit_f64(|it| it.float()?);
        deserialize_char() => visit_string(|it| it.string()?);
        deserialize_str() => visit_string(|it| it.string()?);
        deserialize_string() => visit_string(|it| it.string()?);
        deserialize_bytes() => visit_byte_buf(|it| it.byte_string()?);
        deserialize_byte_buf() => visit_byte_buf(|it| it.byte_string()?);
        deserialize_identifier() => visit_u32(|it| it.unsigned()?);
        deserialize_seq() => visit_seq(|it| Parts(it.compound(), None));
        deserialize_map() => visit_map(|it| Parts(it.compound(), None));
        deserialize_tuple(count: usize) => visit_seq(|it| Parts(it.compound(), Some(count)));
        deserialize_tuple_struct(_: &'static str, count: usize) => visit_seq(|it| Parts(it.compound(), Some(count)));
        deserialize_struct(_: &'static str, names: Names) => visit_seq(|it| Parts(it.compound(), Some(names.len())));
        deserialize_enum(_: &'static str, _: Names) => visit_enum(|it| it.compound());
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        let tag = self.compound().byte()?;
        self.maybe_reversed(tag == WRAPS_REVERSE, |decoder| visitor.visit_newtype_struct(decoder))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.compound().byte()? {
            0 => visitor.visit_none(),
            tag => self.maybe_reversed(tag == WRAPS_REVERSE, |decoder| visitor.visit_some(decoder)),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        let kind = std::any::type_name::<V::Value>();
        Err(Error::new(format!("{kind} needs a self-describing format, as `untagged` and `flatten` do")))
    }

    serde::forward_to_deserialize_any!(ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The parts of a compound: so many, or as many as are marked.
struct Parts<'a, 'b>(&'a mut Decoder<'b>, Option<usize>);

impl<'de> de::SeqAccess<'de> for Parts<'_, '_> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let is_more = match &mut self.1 {
            Some(count) => std::mem::replace(count, count.saturating_sub(1)) > 0,
            None => self.0.byte()? != 0,
        };
        is_more.then(|| self.0.visit(seed)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.0.visit(seed)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let (_index, length) = (self.unsigned::<u32>()?, self.unsigned()?);
        let name = self.bytes.split_off(..length).ok_or_else(mismatch)?;
        let name: Cow<'_, [u8]> = if self.mask == 0 { name.into() } else { name.iter().map(|byte| !byte).collect() };
        Ok((seed.deserialize(str::from_utf8(&name).map_err(|_| mismatch())?.into_deserializer())?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.visit(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Parts(self, Some(count)))
    }

    fn struct_variant<V: Visitor<'de>>(self, names: Names, visitor: V) -> Result<V::Value> {
        self.tuple_variant(names.len(), visitor)
    }
}
