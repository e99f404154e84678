//! Figures and users' text, as people read them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Such as `1,234,567`.
pub fn count(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3).for_each(|place| text.insert(place, ','));
    text
}

/// Such as `1 record` or `2,000 records`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Such as `1.5 GiB`.
pub fn bytes(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(5) {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}iB", bytes as f64 / 1024f64.powi(power as i32), &" KMGTP"[power as usize..][..1]),
    }
}

/// Such as `40 ms`, `3.2 s` or `1 h 05 min`.
pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        1..60 => format!("{:.1} s", millis as f64 / 1000.0),
        seconds @ 60..3600 => format!("{} min {:02} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {:02} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// A share from 0 to 1, rounded down so that 100% means all.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0 + 1e-9) as u32)
}

/// In this machine's time zone.
pub fn time(millis: u64) -> String {
    let moment = Timestamp::from_millisecond(millis as i64).unwrap_or_default();
    moment.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Text from a job must not be able to drive the terminal, or to turn what follows it around.
pub fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}

/// The same, but its lines and tabs stay.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(|line| Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n").collect()
}

/// At most so many bytes of a text, with a mark where it was cut.
pub fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(most.saturating_sub(3))])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!([count(7), count(-100), count(1000), count(-1234567)], ["7", "-100", "1,000", "-1,234,567"]);
        assert_eq!([bytes(0), bytes(1536), bytes(3 << 30)], ["0 B", "1.5 KiB", "3.0 GiB"]);
        assert_eq!([duration(40), duration(61_000), duration(3_900_000)], ["40 ms", "1 min 01 s", "1 h 05 min"]);
    }
}
