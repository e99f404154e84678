//! Hadoop's typed bytes: each value is a code and then its data.

use crate::writable::write_with_length;
use crate::{Kind, Writable, java};

const BYTES: u8 = 0;
const BYTE: u8 = 1;
const BOOLEAN: u8 = 2;
const INT: u8 = 3;
const LONG: u8 = 4;
const FLOAT: u8 = 5;
const DOUBLE: u8 = 6;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
const WRITABLE: u8 = 50;
const END_OF_LIST: u8 = 255;

/// Keeps a value that is all brackets from overflowing the stack.
const DEEPEST: usize = 1000;

/// Why bytes are not a whole value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// More must follow.
    Unfinished,
    /// No more could mend them.
    Invalid,
}

/// The size of the value that `bytes` start with.
pub fn length(bytes: &[u8]) -> Result<usize, Flaw> {
    let mut rest = bytes;
    walk(&mut rest, &mut None, 0).map(|()| bytes.len() - rest.len())
}

/// A whole value as Java's `toString` shows it.
pub(crate) fn to_text(mut bytes: &[u8]) -> String {
    let mut text = Some(String::new());
    let _ = walk(&mut bytes, &mut text, 0);
    text.unwrap_or_default()
}

/// Takes one value off `rest`, and shows it if there is a `text`.
fn walk(rest: &mut &[u8], text: &mut Option<String>, depth: usize) -> Result<(), Flaw> {
    let mut show = |shown: &dyn Fn() -> String| text.iter_mut().for_each(|text| *text += &shown());
    match take::<1>(rest)?[0] {
        _ if depth > DEEPEST => Err(Flaw::Invalid),
        BYTE => take(rest).map(|it| show(&|| i8::from_be_bytes(it).to_string())),
        BOOLEAN => take(rest).map(|[it]| show(&|| (it != 0).to_string())),
        INT => take(rest).map(|it| show(&|| i32::from_be_bytes(it).to_string())),
        LONG => take(rest).map(|it| show(&|| i64::from_be_bytes(it).to_string())),
        FLOAT => take(rest).map(|it| show(&|| java::float_text(f32::from_be_bytes(it)))),
        DOUBLE => take(rest).map(|it| show(&|| java::float_text(f64::from_be_bytes(it)))),
        STRING => take_counted(rest).map(|it| show(&|| String::from_utf8_lossy(it).into())),
        BYTES | 50..=200 => {
            take_counted(rest).map(|it| show(&|| it.iter().map(|byte| format!("{byte:02x}")).collect()))
        }
        code @ (VECTOR | LIST | MAP) => walk_items(code, rest, text, depth + 1),
        _ => Err(Flaw::Invalid),
    }
}

fn walk_items(code: u8, rest: &mut &[u8], text: &mut Option<String>, depth: usize) -> Result<(), Flaw> {
    let count = if code == LIST { usize::MAX } else { take_count(rest)? };
    let mut items = Vec::new();
    for _ in 0..count {
        if code == LIST && rest.first() == Some(&END_OF_LIST) {
            *rest = &rest[1..];
            break;
        }
        let (start, mut item) = (*rest, text.as_ref().map(|_| String::new()));
        walk(rest, &mut item, depth)?;
        let key_length = item.as_ref().map_or(0, String::len);
        if code == MAP {
            item.iter_mut().for_each(|item| item.push('='));
            walk(rest, &mut item, depth)?;
        }
        items.extend(item.map(|item| (start[0], key_length, item)));
    }
    if code == MAP {
        // Java reads a map into a `TreeMap`.
        let order = |(code, length, item): &(u8, usize, String)| match item[..*length].parse::<f64>() {
            Ok(number) if *code != STRING => (number, String::new()),
            _ => (0.0, item[..*length].to_owned()),
        };
        items.sort_by(|left, right| {
            order(left).0.total_cmp(&order(right).0).then_with(|| order(left).1.cmp(&order(right).1))
        });
    }
    if let Some(text) = text {
        let items = items.into_iter().map(|(.., item)| item).collect::<Vec<_>>().join(", ");
        *text += &if code == MAP { format!("{{{items}}}") } else { format!("[{items}]") };
    }
    Ok(())
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Flaw> {
    let (taken, after) = rest.split_first_chunk().ok_or(Flaw::Unfinished)?;
    *rest = after;
    Ok(*taken)
}

fn take_count(rest: &mut &[u8]) -> Result<usize, Flaw> {
    i32::from_be_bytes(take(rest)?).try_into().map_err(|_| Flaw::Invalid)
}

/// Takes bytes that follow their length, which is also the whole of the `rawbytes` protocol.
pub fn take_counted<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Flaw> {
    let count = take_count(rest)?;
    rest.split_off(..count).ok_or(Flaw::Unfinished)
}

/// Appends a key or value as Hadoop's `TypedBytesWritableOutput` does.
pub fn write(kind: Kind, field: &[u8], out: &mut Vec<u8>) {
    let (code, stored_as) = match kind {
        Kind::Typed => return out.extend_from_slice(field),
        Kind::Text => {
            out.push(STRING);
            return write_with_length(String::from_utf8_lossy(field).as_bytes(), out);
        }
        Kind::Null | Kind::Short => {
            let mut named = Vec::new();
            write_with_length(kind.class().as_bytes(), &mut named);
            kind.serialize(field, &mut named);
            out.push(WRITABLE);
            return write_with_length(&named, out);
        }
        Kind::Bytes => (BYTES, kind),
        Kind::Byte => (BYTE, kind),
        Kind::Boolean => (BOOLEAN, kind),
        Kind::Int | Kind::VInt => (INT, Kind::Int),
        Kind::Long | Kind::VLong => (LONG, Kind::Long),
        Kind::Float => (FLOAT, kind),
        Kind::Double => (DOUBLE, kind),
    };
    out.push(code);
    stored_as.serialize(field, out);
}

/// Appends a key or value as Hadoop's `RawBytesInputWriter` does.
pub fn write_raw(kind: Kind, field: &[u8], out: &mut Vec<u8>) {
    if let Writable::Bytes(bytes) = kind.view(field) {
        return write_with_length(bytes, out);
    }
    let start = out.len() + 4;
    out.extend_from_slice(&[0; 4]);
    kind.serialize(field, out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}
