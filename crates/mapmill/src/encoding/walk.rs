//! Takes a serde value apart into the few things that a format has to write.

use std::any::type_name;

use serde::{Serialize, ser};

use super::{Error, Result, is_reverse};

pub(super) trait Format {
    const IS_TEXT: bool;
    fn unsigned(&mut self, number: u128);
    fn signed(&mut self, number: i128);
    fn float<T: Copy + Into<f64> + std::fmt::Display>(&mut self, number: T);
    fn boolean(&mut self, value: bool);
    fn bytes(&mut self, bytes: &[u8]);
    fn variant(&mut self, index: u32, name: &str);
    fn none(&mut self);
    /// Before the value of a `Some` or a newtype.
    fn wrapper(&mut self, _is_reversed: bool) {}
    /// Before each element of a sequence, and with `false` after the last.
    fn more(&mut self, _is_more: bool) {}
    /// Before anything that has parts.
    fn compound(&mut self) {}
    /// Around a value that sorts in reverse.
    fn reversed(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        write(self)
    }
    /// Around the elements of a `Vec<u8>` or `[u8]`, which serde gives one number at a time.
    fn byte_sequence(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        write(self)
    }
}

pub(super) struct Walker<'a, F>(pub &'a mut F);

impl<F: Format> Walker<'_, F> {
    #[inline(always)]
    pub fn visit<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match is_reverse::<T>() {
            true => self.0.reversed(|format| value.serialize(Walker(format))),
            false => value.serialize(Walker(&mut *self.0)),
        }
    }

    #[inline(always)]
    fn compound(self) -> Result<Self> {
        self.0.compound();
        Ok(self)
    }
}

/// Methods that make one call to the format.
macro_rules! scalars {
    ($($method:ident($($argument:tt: $type:ty),*) => $call:ident($($value:expr),*);)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Result<()> {
            self.0.$call($($value),*);
            Ok(())
        }
    )*};
}

impl<F: Format> ser::Serializer for Walker<'_, F> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars! {
        serialize_bool(value: bool) => boolean(value);
        serialize_u8(number: u8) => unsigned(number.into());
        serialize_u16(number: u16) => unsigned(number.into());
        serialize_u32(number: u32) => unsigned(number.into());
        serialize_u64(number: u64) => unsigned(number.into());
        serialize_u128(number: u128) => unsigned(number);
        serialize_i8(number: i8) => signed(number.into());
        serialize_i16(number: i16) => signed(number.into());
        serialize_i32(number: i32) => signed(number.into());
        serialize_i64(number: i64) => signed(number.into());
        serialize_i128(number: i128) => signed(number);
        serialize_f32(number: f32) => float(number);
        serialize_f64(number: f64) => float(number);
        serialize_char(value: char) => bytes(value.encode_utf8(&mut [0; 4]).as_bytes());
        serialize_str(text: &str) => bytes(text.as_bytes());
        serialize_bytes(value: &[u8]) => bytes(value);
        serialize_none() => none();
        serialize_unit() => compound();
        serialize_unit_struct(_: &'static str) => compound();
        serialize_unit_variant(_: &'static str, index: u32, name: &'static str) => variant(index, name);
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<()> {
        self.0.wrapper(is_reverse::<T>());
        self.visit(value)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<()> {
        self.serialize_some(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        kind: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        self.serialize_tuple_variant(kind, index, name, 1)?.visit(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        self.compound()
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        let write = |format: &mut F| {
            let mut walker = Walker(format).compound()?;
            items.into_iter().try_for_each(|item| ser::SerializeSeq::serialize_element(&mut walker, &item))?;
            ser::SerializeSeq::end(walker)
        };
        let is_bytes = type_name::<I>() == type_name::<&Vec<u8>>() || type_name::<I>() == type_name::<&[u8]>();
        if is_bytes { self.0.byte_sequence(write) } else { write(self.0) }
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Self> {
        self.compound()
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self> {
        self.compound()
    }

    fn serialize_tuple_variant(self, _: &'static str, index: u32, name: &'static str, _: usize) -> Result<Self> {
        self.0.variant(index, name);
        self.compound()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        self.compound()
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self> {
        self.compound()
    }

    fn serialize_struct_variant(
        self,
        kind: &'static str,
        index: u32,
        name: &'static str,
        count: usize,
    ) -> Result<Self> {
        self.serialize_tuple_variant(kind, index, name, count)
    }

    fn is_human_readable(&self) -> bool {
        F::IS_TEXT
    }
}

/// Compounds whose parts simply follow one another.
macro_rules! fixed_parts {
    ($($kind:ident::$method:ident($($name:ty)?) $($skip:ident)?;)*) => {$(
        impl<F: Format> ser::$kind for Walker<'_, F> {
            type Ok = ();
            type Error = Error;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<()> {
                self.visit(value)
            }

            $(fn $skip(&mut self, name: &'static str) -> Result<()> {
                Err(Error::new(format!("the field `{name}` uses `skip_serializing_if`, but fields go by position")))
            })?

            #[inline(always)]
            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

fixed_parts! {
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(&'static str) skip_field;
    SerializeStructVariant::serialize_field(&'static str) skip_field;
}

impl<F: Format> ser::SerializeSeq for Walker<'_, F> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.0.more(true);
        self.visit(value)
    }

    scalars! { end() => more(false); }
}

impl<F: Format> ser::SerializeMap for Walker<'_, F> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        ser::SerializeSeq::serialize_element(self, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.visit(value)
    }

    scalars! { end() => more(false); }
}
