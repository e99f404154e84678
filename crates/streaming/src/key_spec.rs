//! Fields named as `sort -k` names them: for Hadoop's `KeyFieldHelper`, and for `--sort-by` and `--partition-by`.

use std::ops::Range;

use mapmill_job::{Dialect, Error, Result};
use memchr::memmem::Finder;

/// A stretch of a key, and how it compares.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KeySpec {
    /// The field and the byte in it, each from 1.
    pub start: (usize, usize),
    /// The same for its last byte. Field 0 is the end of the key, and byte 0 the end of the field.
    pub end: (usize, usize),
    flags: Flags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Flags {
    is_numeric: bool,
    is_reversed: bool,
    folds_case: bool,
    /// Before its start is counted, and before its end is.
    skips_blanks: [bool; 2],
}

impl Flags {
    fn add(&mut self, letters: &str, side: usize, dialect: Dialect) -> Option<()> {
        letters.chars().try_for_each(|letter| {
            let flag = match (letter, dialect) {
                ('n', _) => &mut self.is_numeric,
                ('r', _) => &mut self.is_reversed,
                ('f', Dialect::Native) => &mut self.folds_case,
                ('b', Dialect::Native) => &mut self.skips_blanks[side],
                // Every order is stable.
                ('s', Dialect::Native) => return Some(()),
                _ => return None,
            };
            *flag = true;
            Some(())
        })
    }
}

/// The stretches that an option names, in order.
#[derive(Clone)]
pub(crate) struct KeySpecs {
    pub specs: Vec<KeySpec>,
    /// The words that Hadoop passes over in silence.
    pub ignored: Vec<String>,
    separator: Finder<'static>,
    dialect: Dialect,
}

impl KeySpecs {
    /// With flags but no `-k`, they apply to the first `default_fields`, or with 0 to all.
    pub fn parse(option: &str, separator: &str, default_fields: usize, dialect: Dialect) -> Result<Self> {
        let letters = if dialect == Dialect::Hadoop { "n and r" } else { "n, r, f and b" };
        let invalid = || {
            Error::Invalid(format!(
                "`{option}` is not of the form -kFIELD[.BYTE][,FIELD[.BYTE]], with the flags {letters}"
            ))
        };
        let (mut specs, mut ignored, mut shared) = (Vec::new(), Vec::new(), Flags::default());
        let mut words = option.split_whitespace();
        while let Some(word) = words.next() {
            match (word.strip_prefix("-k"), dialect) {
                (Some(spec), _) => specs.push(if spec.is_empty() { words.next() } else { Some(spec) }),
                (None, Dialect::Hadoop) if !["-n", "-r", "-nr"].contains(&word) => ignored.push(word.into()),
                (None, _) if word.starts_with('-') => {
                    let (letters, spec) = word[1..].split_once('k').map_or((&word[1..], None), |it| (it.0, Some(it.1)));
                    (0..2).try_for_each(|side| shared.add(letters, side, dialect)).ok_or_else(invalid)?;
                    specs.extend(spec.map(|spec| if spec.is_empty() { words.next() } else { Some(spec) }));
                }
                (None, _) => specs.push(Some(word.trim_start_matches('k'))),
            }
        }
        let specs = specs.into_iter().map(|spec| parse_spec(spec?, dialect)).collect::<Option<Vec<_>>>();
        let mut specs = specs.filter(|_| !separator.is_empty()).ok_or_else(invalid)?;
        if specs.is_empty() && !option.is_empty() {
            specs.push(KeySpec { start: (1, 1), end: (default_fields, 0), flags: shared });
        }
        specs.iter_mut().filter(|spec| spec.flags == Flags::default()).for_each(|spec| spec.flags = shared);
        Ok(Self { specs, ignored, separator: Finder::new(separator).into_owned(), dialect })
    }

    /// The bytes of each stretch that the key is long enough to have.
    pub fn stretches<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.specs.iter().filter_map(move |spec| key.get(self.stretch(spec, key)?))
    }

    /// Whether stretches with different bytes can tie, as `1` and `1.0` do.
    pub fn ties_loosely(&self) -> bool {
        self.specs.iter().any(|spec| spec.flags.is_numeric || spec.flags.folds_case)
    }

    /// It can end before it starts.
    fn stretch(&self, spec: &KeySpec, key: &[u8]) -> Option<Range<usize>> {
        let first = self.field(key, spec.start.0)?;
        let skip = |side: usize, field: &Range<usize>| match spec.flags.skips_blanks[side] {
            true => field.start + key.iter().skip(field.start).take_while(|it| is_blank(it)).count(),
            false => field.start,
        };
        let start = skip(0, &first) + spec.start.1 - 1;
        let last = if spec.end.0 == spec.start.0 { Some(first) } else { self.field(key, spec.end.0) };
        let end = last.map_or(key.len(), |last| if spec.end.1 == 0 { last.end } else { skip(1, &last) + spec.end.1 });
        (start < key.len()).then(|| start..end.min(key.len()))
    }

    /// Hadoop's `getWordLengths` steps over only the first byte of a separator, which shifts the fields after a longer one.
    #[inline]
    fn field(&self, key: &[u8], number: usize) -> Option<Range<usize>> {
        let find = |from: usize| match self.separator.needle() {
            &[byte] => memchr::memchr(byte, &key[from..]).map(|at| from + at),
            _ => self.separator.find(&key[from..]).map(|at| from + at),
        };
        let length = self.separator.needle().len();
        let step = if self.dialect == Dialect::Hadoop { 1 } else { length };
        let start = (0..number.checked_sub(1)?).try_fold(0, |start, _| Some(find(start)? + step))?;
        let shift = (number - 1) * (length - step);
        Some(start + shift..find(start).unwrap_or(key.len()) + shift)
    }

    /// Appends bytes that sort as the key does, and of which none is the start of another key's.
    pub fn normalise(&self, key: &[u8], out: &mut Vec<u8>) {
        for spec @ KeySpec { flags, .. } in &self.specs {
            let (start, stretch) = (out.len(), self.stretch(spec, key));
            let bytes = stretch.clone().and_then(|it| key.get(it)).unwrap_or_default();
            match self.dialect {
                // `KeyFieldBasedComparator` puts a missing stretch first, and then goes by length, even below 0.
                Dialect::Hadoop if bytes.is_empty() && !flags.is_numeric => {
                    out.extend([0, stretch.map_or(0, |it| u8::MAX - (it.start - it.end).min(254) as u8)]);
                }
                _ if !flags.is_numeric => write_text(bytes, flags.folds_case, out),
                Dialect::Hadoop if stretch.is_none() => out.push(0),
                Dialect::Hadoop => write_number(bytes, out),
                Dialect::Native => write_number(&bytes[bytes.iter().take_while(|it| is_blank(it)).count()..], out),
            }
            if flags.is_reversed {
                invert(&mut out[start..]);
            }
        }
    }
}

fn parse_spec(text: &str, dialect: Dialect) -> Option<KeySpec> {
    let mut flags = Flags::default();
    let mut position = |text: &str, side: usize, default_byte: usize| {
        let (numbers, letters) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        flags.add(letters, side, dialect)?;
        let number = |text: &str| text.parse::<u32>().ok().map(|number| number as usize);
        numbers
            .split_once('.')
            .map_or_else(|| Some((number(numbers)?, default_byte)), |(field, byte)| number(field).zip(number(byte)))
    };
    let (start, end) = text.split_once(',').map_or((text, None), |(start, end)| (start, Some(end)));
    let (has_end, start, end) =
        (end.is_some(), position(start, 0, 1)?, end.map_or(Some((0, 0)), |it| position(it, 1, 0))?);
    let is_valid = start.1 > 0 && (dialect == Dialect::Hadoop || (start.0 > 0 && (end.0 > 0 || !has_end)));
    is_valid.then_some(KeySpec { start: (start.0.max(1), start.1), end, flags })
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// A zero ends the text, so zeros and ones in it are escaped.
fn write_text(text: &[u8], folds_case: bool, out: &mut Vec<u8>) {
    let start = out.len();
    match memchr::memchr2(0, 1, text) {
        None => out.extend_from_slice(text),
        Some(_) => text.iter().for_each(|&byte| if byte <= 1 { out.extend([1, byte + 1]) } else { out.push(byte) }),
    }
    if folds_case {
        out[start..].make_ascii_uppercase();
    }
    out.push(0);
}

/// The sign, the number of whole digits, and all digits. Whatever follows the number does not count.
fn write_number(text: &[u8], out: &mut Vec<u8>) {
    const NEGATIVE: u8 = 1;
    const ZERO: u8 = 2;
    const POSITIVE: u8 = 3;
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (sign, text) = text.strip_prefix(b"-").map_or((POSITIVE, text), |rest| (NEGATIVE, rest));
    let text = &text[text.iter().take_while(|&&byte| byte == b'0').count()..];
    let (whole, rest) = text.split_at(digits(text));
    let fraction = rest.strip_prefix(b".").map_or(&[][..], |rest| &rest[..digits(rest)]);
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    if whole.is_empty() && fraction.is_empty() {
        return out.push(ZERO);
    }
    out.push(sign);
    let start = out.len();
    match u8::try_from(whole.len()) {
        Ok(count) if count < u8::MAX => out.push(count),
        _ => out.extend([u8::MAX].into_iter().chain((whole.len() as u32).to_be_bytes())),
    }
    [whole, fraction, &[0]].iter().for_each(|bytes| out.extend_from_slice(bytes));
    if sign == NEGATIVE {
        invert(&mut out[start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_option_is_refused_or_works_on_any_key() {
        let words = [
            "-k",
            " -k",
            "-k1",
            "-k2,",
            "0",
            "1",
            "3",
            "4294967295",
            "99999999999",
            ",",
            ".",
            "n",
            "r",
            "b",
            " ",
            "-",
            "é",
        ];
        let bytes: [&[u8]; 9] = [b"\t", b"::", b" ", b"-", b".", b"0", b"7", b"\0", b"\xff"];
        let mut accepted = 0;
        for seed in 0..100_000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let option: String = (0..random.usize(..7)).map(|_| words[random.usize(..words.len())]).collect();
            let key: Vec<_> =
                (0..random.usize(..12)).flat_map(|_| bytes[random.usize(..bytes.len())]).copied().collect();
            let dialect = if random.bool() { Dialect::Hadoop } else { Dialect::Native };
            if let Ok(specs) = KeySpecs::parse(&option, ["\t", "::"][random.usize(..2)], 1, dialect) {
                let mut normal = Vec::new();
                specs.normalise(&key, &mut normal);
                assert!(normal.len() <= specs.specs.len() * (2 * key.len() + 3), "seed {seed}");
                assert!(specs.stretches(&key).all(|stretch| stretch.len() <= key.len()));
                accepted += 1;
            }
        }
        assert!(accepted > 10_000);
    }
}
