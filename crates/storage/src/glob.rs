//! Hadoop's glob language (`GlobPattern`, `Globber`): `*`, `?`, `[a-z]`, `[^a]`, `{x,y}` and `\`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mapmill_job::{Error, IoContext, Result};
use regex::Regex;

use crate::{FileKind, FileSystem, split_uri};

/// Braces multiply, so a short pattern could stand for billions.
const MAX_ALTERNATIVES: usize = 1_000_000;

/// Whether a path would be read as a pattern.
pub fn has_wildcard(pattern: &OsStr) -> bool {
    pattern.as_bytes().iter().any(|byte| b"*?[{\\".contains(byte))
}

/// Cuts a list of paths at the commas outside braces, as Hadoop's `FileInputFormat.getPathStrings` does.
pub fn split_path_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_boundary = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == ',' && depth <= 0
    };
    list.split(is_boundary).collect()
}

/// The existing paths that match a pattern, sorted.
pub fn glob(files: &dyn FileSystem, pattern: &Path) -> Result<Vec<PathBuf>> {
    let matches = glob_each(files, pattern)?.into_iter().flat_map(|(_, matches)| matches);
    Ok(Vec::from_iter(BTreeSet::from_iter(matches)))
}

/// Each pattern that the braces in a pattern stand for, with the paths that match it.
pub fn glob_each(files: &dyn FileSystem, pattern: &Path) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
    let invalid = |why: &str| Error::Input(format!("the input pattern {} {why}", pattern.display()));
    let text = pattern.to_string_lossy();
    let (root, text) = split_uri(pattern).unwrap_or(("", &text));
    let each = expand_braces(text).map_err(invalid)?.into_iter().rev().map(|plain| {
        let mut candidates = vec![PathBuf::from(root.to_owned() + if plain.starts_with('/') { "/" } else { "" })];
        for component in plain.split('/').filter(|component| !component.is_empty()) {
            if has_wildcard(component.as_ref()) {
                let regex = compile(component).ok_or_else(|| invalid("has an unfinished [ or \\"))?;
                candidates = matching_children(files, &candidates, &regex)?;
            } else {
                candidates.iter_mut().for_each(|candidate| candidate.push(component));
            }
        }
        let mut matches = Vec::new();
        for candidate in candidates {
            matches.extend(files.status(&candidate).at("read", &candidate)?.map(|_| candidate));
        }
        Ok((PathBuf::from(root.to_owned() + &plain), matches))
    });
    each.collect()
}

fn matching_children(files: &dyn FileSystem, parents: &[PathBuf], regex: &Regex) -> Result<Vec<PathBuf>> {
    let mut children = Vec::new();
    for parent in parents {
        let directory = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
        if files.status(directory).at("read", directory)?.is_some_and(|status| status.kind == FileKind::Directory) {
            let names = files.list(directory).at("list", directory)?.into_iter().map(|entry| entry.name);
            children.extend(names.filter(|name| regex.is_match(&name.to_string_lossy())).map(|name| parent.join(name)));
        }
    }
    Ok(children)
}

fn expand_braces(pattern: &str) -> Result<Vec<String>, &'static str> {
    let (mut pending, mut plain) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        match first_group(&pattern)?.as_slice() {
            marks @ [open, .., close] => pending.extend(marks.windows(2).map(|marks| {
                format!("{}{}{}", &pattern[..*open], &pattern[marks[0] + 1..marks[1]], &pattern[close + 1..])
            })),
            _ => plain.push(pattern),
        }
        if plain.len() > MAX_ALTERNATIVES {
            return Err("has more than a million alternatives");
        }
    }
    Ok(plain)
}

/// The offsets of the first group's opening brace, its own commas and its closing brace.
fn first_group(pattern: &str) -> Result<Vec<usize>, &'static str> {
    let (mut marks, mut depth) = (Vec::new(), 0);
    let mut bytes = pattern.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => drop(bytes.next()),
            (b'{', 0) | (b',' | b'}', 1) => marks.push(offset),
            _ => {}
        }
        match (byte, depth) {
            (b'{', _) => depth += 1,
            (b'}', 1) => return Ok(marks),
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 { Ok(marks) } else { Err("has an unfinished {") }
}

fn compile(component: &str) -> Option<Regex> {
    let literal = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
    let (mut regex, mut in_set) = (String::from("(?s)^"), false);
    let mut characters = component.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, in_set) {
            ('\\', _) => regex += &literal(characters.next()?),
            ('*', false) => regex += ".*",
            ('?', false) => regex += ".",
            ('[', false) => {
                regex += if characters.next_if(|next| "!^".contains(*next)).is_some() { "[^" } else { "[" };
                in_set = true;
            }
            (']' | '-', true) => {
                regex.push(character);
                in_set = character != ']';
            }
            _ => regex += &literal(character),
        }
    }
    Regex::new(&(regex + "$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Local;

    #[test]
    fn patterns_match_as_in_hadoop() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a/1.log", "a/2.log", "a/é.log", "a/x+y.txt", "b/c/1.log", "b/*"] {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let matches = |pattern: &str| {
            let found = glob(&Local, &root.path().join(pattern)).unwrap();
            found.iter().map(|path| path.strip_prefix(root.path()).unwrap().display().to_string()).collect::<Vec<_>>()
        };
        assert_eq!(matches("a/?.log"), ["a/1.log", "a/2.log", "a/é.log"]);
        assert_eq!(matches("a/[!1-2].*"), ["a/é.log"]);
        assert_eq!(matches("{b/c,a}/{1,{1,3}}.log"), ["a/1.log", "b/c/1.log"]);
        assert_eq!(matches("*/x+*"), ["a/x+y.txt"]);
        assert_eq!(matches("b/\\*"), ["b/*"]);
        assert!(matches("a/1.log/*").is_empty());
        assert!(glob(&Local, Path::new("{a")).is_err() && glob(&Local, Path::new("[a")).is_err());
    }

    #[test]
    fn commas_inside_braces_do_not_end_a_path() {
        assert_eq!(split_path_list("a/{b,c},d"), ["a/{b,c}", "d"]);
    }
}
