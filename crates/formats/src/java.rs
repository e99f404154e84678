//! What Java does with numbers, text and class names, where that shows in a job's bytes.

use std::fmt::LowerExp;
use std::io::{self, Read};

use regex::{Captures, Match, Regex};

/// `Double.toString` and `Float.toString`.
pub fn float_text(number: impl LowerExp + Into<f64> + Copy) -> String {
    let (value, scientific) = (number.into(), format!("{number:e}"));
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return if value.is_nan() {
            "NaN"
        } else if value > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        }
        .into();
    };
    let (sign, exponent) = (if value.is_sign_negative() { "-" } else { "" }, exponent.parse::<i32>().unwrap_or(0));
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    let (digits, point, suffix) = match exponent {
        0..7 => (digits, exponent as usize + 1, String::new()),
        -3..0 => ("0".repeat(-exponent as usize) + &digits, 1, String::new()),
        _ => (digits, 1, format!("E{exponent}")),
    };
    let digits = format!("{digits:0<width$}", width = point + 1);
    format!("{sign}{}.{}{suffix}", &digits[..point], &digits[point..])
}

/// `Double.parseDouble`, apart from its hexadecimal form.
pub fn parse_double(text: &str) -> Option<f64> {
    let text = text.trim_matches(|character| character <= ' ');
    let is_word = ["NaN", "Infinity"].contains(&text.trim_start_matches(['+', '-']));
    let number = if is_word { text } else { text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text) };
    number.parse().ok().filter(|_| is_word || !number.contains(['n', 'N']))
}

/// The hash that Java gives strings and arrays, going on from `hash`.
#[inline]
pub fn hash(hash: i32, units: impl Iterator<Item = i32>) -> i32 {
    units.fold(hash, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit))
}

/// The last word of a class's name, if the class is one of Hadoop's or names no package.
pub fn simple_name(class: &str) -> Option<&str> {
    let class = class.trim();
    (class.starts_with("org.apache.hadoop.") || !class.contains('.')).then(|| class.rsplit('.').next())?
}

/// Translates a pattern of Java's, in which named classes know only ASCII and an escaped sign is that sign.
pub fn pattern(pattern: &str) -> String {
    const CLASSES: &str = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
    let escapes = Regex::new(r"(?s)\\Q(?<quoted>.*?)(\\E|$)|\\[pP]\{(?<class>\w+)\}|\\.").expect("it is valid");
    let translate = |found: &Captures<'_>| {
        let (letter, named) = (&found[0][1..], found.name("class").map(|it| it.as_str()));
        let short =
            [("w", "word"), ("d", "digit"), ("s", "space")].into_iter().find(|it| letter.eq_ignore_ascii_case(it.0));
        let class = named.filter(|name| CLASSES.split(' ').any(|it| it == *name)).or(short.map(|it| it.1));
        let negation = if letter.starts_with(char::is_uppercase) { "^" } else { "" };
        match (found.name("quoted"), class, letter) {
            (Some(quoted), ..) => regex::escape(quoted.as_str()),
            (_, Some(class), _) => format!("[[:{negation}{}:]]", class.to_lowercase()),
            (.., "h" | "H") => format!(r"[{negation}\t\x{{180e}}\p{{Zs}}]"),
            (.., "<" | ">") => letter.into(),
            _ => found[0].into(),
        }
    };
    escapes.replace_all(pattern, translate).into()
}

/// What `Matcher.find` finds, which includes an empty match where another has ended.
pub fn matches<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Match<'a>> {
    std::iter::successors(regex.find(text), |last| {
        let step = if last.is_empty() { text[last.end()..].chars().next()?.len_utf8() } else { 0 };
        regex.find_at(text, last.end() + step)
    })
}

/// `WritableUtils.writeVLong`.
pub fn write_vlong(number: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&number) {
        return out.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let length = 8 - magnitude.leading_zeros() as usize / 8;
    out.push((base - length as i8) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[8 - length..]);
}

/// `WritableUtils.readVLong`.
pub fn read_vlong(source: &mut impl Read) -> io::Result<i64> {
    let (mut first, mut rest) = ([0], [0; 8]);
    source.read_exact(&mut first)?;
    let (length, is_negative) = match first[0] as i8 {
        small @ -112.. => return Ok(small.into()),
        mark @ -120.. => (-112 - mark, false),
        mark => (-120 - mark, true),
    };
    source.read_exact(&mut rest[8 - length as usize..])?;
    Ok(if is_negative { !i64::from_be_bytes(rest) } else { i64::from_be_bytes(rest) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_java_writes_them() {
        let numbers = [0.0, -0.0, 1.0, 1234567.0, 1e7, 0.001, 0.00012, -12.5, 1.0 / 3.0, f64::NEG_INFINITY];
        let expected = "0.0 -0.0 1.0 1234567.0 1.0E7 0.001 1.2E-4 -12.5 0.3333333333333333 -Infinity";
        assert_eq!(numbers.map(float_text).join(" "), expected);
        assert_eq!(float_text(0.1f32), "0.1");
        assert_eq!([" 1.5f", "inf", "-Infinity"].map(parse_double), [Some(1.5), None, Some(f64::NEG_INFINITY)]);
    }

    #[test]
    fn variable_length_numbers_come_back() {
        for number in [0, 127, 128, -112, -113, 65_536, i64::MAX, i64::MIN] {
            let mut bytes = Vec::new();
            write_vlong(number, &mut bytes);
            assert_eq!(read_vlong(&mut &bytes[..]).unwrap(), number);
        }
    }
}
