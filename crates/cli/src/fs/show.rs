//! The commands that describe files.

use std::cmp::Reverse;
use std::io::{BufWriter, Write, stdout};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mapmill_storage::Attributes;

use super::{Item, Shell};

fn or_here(operands: &[String]) -> Vec<String> {
    if operands.is_empty() { vec![".".into()] } else { operands.into() }
}

fn time(attributes: &Attributes, zone: TimeZone, format: &str) -> String {
    let time = Timestamp::from_millisecond(attributes.modification_time as i64).unwrap_or_default();
    time.to_zoned_datetime(zone).strftime(format).to_string()
}

/// With `-h`, as Hadoop's `TraditionalBinaryPrefix.long2String` gives it.
fn size(shell: &Shell, bytes: u64) -> String {
    match bytes.checked_ilog(1024).filter(|&power| power > 0 && shell.has("h")) {
        None => bytes.to_string(),
        Some(power) => {
            let (unit, letter) = (1024u64.pow(power), b" KMGTPE"[power as usize] as char);
            format!("{:.*} {letter}", usize::from(!bytes.is_multiple_of(unit)), bytes as f64 / unit as f64)
        }
    }
}

fn mode_letters(mode: u16) -> String {
    let letter = |(bit, letter): (usize, char)| match (mode >> (8 - bit) & 1 == 1, bit == 8 && mode & 0o1000 != 0) {
        (is_set, true) => {
            if is_set {
                't'
            } else {
                'T'
            }
        }
        (is_set, false) => {
            if is_set {
                letter
            } else {
                '-'
            }
        }
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

pub(super) fn list(shell: &mut Shell, operands: &[String]) -> Result<()> {
    let (mut out, is_recursive) = (BufWriter::new(stdout().lock()), shell.has("R") || shell.name == "lsr");
    shell.for_each(&or_here(operands), |shell, item| {
        if !item.attributes.isdir || shell.has("d") {
            return print_entries(shell, vec![item.clone()], false, &mut out);
        }
        let children = shell.children(item)?;
        if !is_recursive && !children.is_empty() && !shell.has("C") {
            writeln!(out, "Found {} items", children.len())?;
        }
        print_entries(shell, children, is_recursive, &mut out)
    })?;
    Ok(out.flush()?)
}

fn print_entries(shell: &Shell, mut items: Vec<Item>, is_recursive: bool, out: &mut dyn Write) -> Result<()> {
    items.sort_by_key(|it| {
        Reverse(if shell.has("t") {
            it.attributes.modification_time
        } else {
            u64::from(shell.has("S")) * it.attributes.length as u64
        })
    });
    if shell.has("r") {
        items.reverse();
    }
    let widest =
        |text: fn(&Attributes) -> &str| items.iter().map(|item| text(&item.attributes).len()).max().unwrap_or(0);
    let (owners, groups) = (widest(|it| &it.owner), widest(|it| &it.group));
    for item @ Item { shown, attributes: it, .. } in &items {
        if !shell.has("C") {
            let (kind, replicas) =
                if it.isdir { ('d', "-".into()) } else { ('-', it.replication.unwrap_or(1).to_string()) };
            let (mode, size, time) = (
                mode_letters(it.permission),
                size(shell, it.length as u64),
                time(it, TimeZone::system(), "%Y-%m-%d %H:%M"),
            );
            write!(out, "{kind}{mode} {replicas:>3} {:owners$} {:groups$} {size:>10} {time} ", it.owner, it.group)?;
        }
        writeln!(out, "{shown}")?;
        if is_recursive && it.isdir && !shell.is_link(item) {
            print_entries(shell, shell.children(item)?, true, out)?;
        }
    }
    Ok(())
}

pub(super) fn stat(shell: &mut Shell, operands: &[String]) -> Result<()> {
    let (format, paths) = match operands {
        [format, paths @ ..] if format.contains('%') && !paths.is_empty() => (&**format, paths),
        _ => ("%y", operands),
    };
    shell.for_each(paths, |_, Item { path, attributes: it, .. }| {
        let (mut line, mut characters) = (String::new(), format.chars());
        while let Some(character) = characters.next() {
            line += &match (character == '%').then(|| characters.next()).flatten() {
                None => character.into(),
                Some('a') => format!("{:o}", it.permission),
                Some('A') => mode_letters(it.permission),
                Some('b') => it.length.to_string(),
                Some('F') => if it.isdir { "directory" } else { "regular file" }.into(),
                Some('g') => it.group.clone(),
                Some('n') => path.file_name().unwrap_or_default().to_string_lossy().into(),
                Some('o') => it.blocksize.unwrap_or(0).to_string(),
                Some('r') => it.replication.unwrap_or(0).to_string(),
                Some('u') => it.owner.clone(),
                Some('y') => time(it, TimeZone::UTC, "%Y-%m-%d %H:%M:%S"),
                Some('Y') => it.modification_time.to_string(),
                Some(other) => other.into(),
            };
        }
        Ok(writeln!(stdout(), "{line}")?)
    })
}

/// Directories, files, bytes, and bytes with their replicas.
fn totals(shell: &Shell, item: &Item) -> Result<[u64; 4]> {
    let [mut directories, mut files, mut bytes, mut stored] = [0; 4];
    shell.walk(item, &mut |Item { attributes: it, .. }| {
        let length = if it.isdir { 0 } else { it.length as u64 };
        *if it.isdir { &mut directories } else { &mut files } += 1;
        (bytes, stored) = (bytes + length, stored + length * u64::from(it.replication.unwrap_or(1)));
        Ok(())
    })?;
    Ok([directories, files, bytes, stored])
}

pub(super) fn disk_usage(shell: &mut Shell, operands: &[String]) -> Result<()> {
    let mut rows = Vec::new();
    shell.for_each(&or_here(operands), |shell, item| {
        for item in if item.attributes.isdir && !shell.has("s") { shell.children(item)? } else { vec![item.clone()] } {
            let [.., bytes, stored] = totals(shell, &item)?;
            rows.push([size(shell, bytes), size(shell, stored), item.shown]);
        }
        Ok(())
    })?;
    let [first, second] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    Ok(rows
        .iter()
        .try_for_each(|[bytes, stored, shown]| writeln!(stdout(), "{bytes:first$}  {stored:second$}  {shown}"))?)
}

pub(super) fn count(shell: &mut Shell, operands: &[String]) -> Result<()> {
    shell.for_each(operands, |shell, item| {
        let [directories, files, bytes, _] = totals(shell, item)?.map(|number| size(shell, number));
        Ok(writeln!(stdout(), "{directories:>12} {files:>12} {bytes:>18} {}", item.shown)?)
    })
}

pub(super) fn test(shell: &mut Shell, operands: &[String]) -> Result<()> {
    anyhow::ensure!(shell.flags.len() == 1, "it needs exactly one of -e, -d, -f, -s and -z");
    let holds = |Item { attributes: it, .. }: &Item| match &*shell.flags[0] {
        "d" => it.isdir,
        "f" => !it.isdir,
        "s" => it.length > 0,
        "z" => it.length == 0,
        _ => true,
    };
    let items = shell.matches(&operands[0], false)?;
    shell.has_failed = items.is_empty() || !items.iter().all(holds);
    Ok(())
}
