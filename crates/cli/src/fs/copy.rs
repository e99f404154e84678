//! The commands that move bytes.

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write, stdout};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use mapmill_formats::{InputFile, InputFormat, Records, SplitReader, SplitRule, decompress, recognise, split_files};
use mapmill_job::{JobSpec, Program};
use mapmill_storage::{FileReader, FileSystem, copy_into, is_on_hdfs};

use super::{About, Item, Shell};
use crate::say;

/// What `-head` and `-tail` show.
const END_BYTES: u64 = 1024;

/// A local file may be a pipe, which cannot be read at an offset.
fn open(shell: &Shell, item: &Item) -> Result<Box<dyn Read + Send>> {
    ensure!(!item.attributes.isdir, "`{}': Is a directory", item.shown);
    Ok(match is_on_hdfs(&item.path) {
        true => Box::new(FileReader::open(&shell.files, &item.path).about(&item.shown)?),
        false => Box::new(std::fs::File::open(&item.path).about(&item.shown)?),
    })
}

fn print(source: impl Read, item: &Item) -> Result<()> {
    let mut out = stdout().lock();
    io::copy(&mut BufReader::with_capacity(256 << 10, source), &mut out).and_then(|_| out.flush()).about(&item.shown)
}

pub(super) fn cat(shell: &mut Shell, operands: &[String]) -> Result<()> {
    shell.for_each(operands, |shell, item| print(open(shell, item)?, item))
}

pub(super) fn text(shell: &mut Shell, operands: &[String]) -> Result<()> {
    shell.for_each(operands, |shell, item| {
        let (mut file, mut head) = (open(shell, item)?, Vec::new());
        file.by_ref().take(16).read_to_end(&mut head).about(&item.shown)?;
        if mapmill_formats::starts_sequence_file(&head) {
            return print_sequence_file(shell, item);
        }
        let codec =
            recognise(&item.path, &head).map_err(|name| anyhow!("`{}': mapmill cannot read {name}", item.shown))?;
        print(decompress(io::Cursor::new(head).chain(file), codec).about(&item.shown)?, item)
    })
}

fn print_sequence_file(shell: &Shell, item: &Item) -> Result<()> {
    let status =
        shell.files.status(&item.path).and_then(|it| Ok(it.ok_or(io::ErrorKind::NotFound)?)).about(&item.shown)?;
    let input = InputFile { path: item.path.clone(), spooled_from: None, version: status.version, block_size: None };
    let spec = JobSpec::new(Program::NONE);
    let (format, mut records, mut out) =
        (InputFormat::SequenceAsText, Records::default(), io::BufWriter::new(stdout().lock()));
    for (split, _) in
        split_files(&shell.files, &[input], &spec, (format, SplitRule::Count(1)), &mut Default::default())?
    {
        let mut reader = SplitReader::open(&shell.files, &split, format, &shell.settings)?;
        while reader.read(&mut records)? {
            for [key, value] in records.spans.drain(..) {
                [&records.bytes[key], b"\t", &records.bytes[value], b"\n"]
                    .iter()
                    .try_for_each(|it| out.write_all(it))?;
            }
        }
    }
    Ok(out.flush()?)
}

pub(super) fn end_of_file(shell: &mut Shell, operands: &[String]) -> Result<()> {
    shell.for_each(operands, |shell, item| {
        let start = if shell.name == "head" { 0 } else { (item.attributes.length as u64).saturating_sub(END_BYTES) };
        let mut file = FileReader::open(&shell.files, &item.path).about(&item.shown)?;
        file.seek(SeekFrom::Start(start))?;
        print(file.take(END_BYTES), item)
    })
}

pub(super) fn put(shell: &mut Shell, operands: &[String]) -> Result<()> {
    match operands {
        [source, target] if source == "-" => {
            let path = shell.resolve(target, false)?;
            path.parent().map_or(Ok(()), |parent| shell.files.create_directories(parent)).about(target)?;
            write_whole(shell, &mut io::stdin(), &path, target, shell.has("f"))
        }
        _ => transfer(shell, operands, [true, false], copy_item),
    }
}

pub(super) fn get(shell: &mut Shell, operands: &[String]) -> Result<()> {
    transfer(shell, operands, [false, true], copy_item)
}

pub(super) fn copy(shell: &mut Shell, operands: &[String]) -> Result<()> {
    transfer(shell, operands, [false; 2], copy_item)
}

/// Acts on each source with the path that it goes to: the last operand, or inside that if it is a directory.
pub(super) fn transfer(
    shell: &mut Shell,
    operands: &[String],
    [is_source_local, is_target_local]: [bool; 2],
    act: fn(&Shell, &Item, &Path, &str) -> Result<()>,
) -> Result<()> {
    let (target, sources) =
        operands.split_last().filter(|_| operands.len() > 1).map_or((".", operands), |(it, rest)| (it, rest));
    let (path, sources) = (shell.resolve(target, is_target_local)?, shell.expand(sources, is_source_local));
    let is_directory = match shell.look_up(target, &path)? {
        Some(found) if found.attributes.isdir => true,
        Some(_) if sources.len() > 1 => bail!("`{target}': Is not a directory"),
        None if sources.len() > 1 || target.ends_with('/') || !has_parent(shell, &path)? => {
            bail!("`{target}': No such file or directory")
        }
        _ => false,
    };
    for source in sources {
        let name = source.path.file_name().filter(|_| is_directory);
        let (path, shown) =
            name.map_or((path.clone(), target.into()), |name| (path.join(name), Path::new(target).join(name)));
        let real = |path: &Path| {
            path.canonicalize()
                .or_else(|_| {
                    Ok::<_, io::Error>(
                        path.parent().unwrap_or(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
                    )
                })
                .unwrap_or(path.into())
        };
        let result = match real(&path).starts_with(real(&source.path)) {
            true => Err(anyhow!("`{}' to `{}': are identical, or one holds the other", source.shown, shown.display())),
            false => act(shell, &source, &path, &shown.to_string_lossy()),
        };
        shell.note(result);
    }
    Ok(())
}

fn has_parent(shell: &Shell, path: &Path) -> Result<bool> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent.map_or(Ok(true), |parent| Ok(shell.files.status(parent)?.is_some()))
}

fn copy_item(shell: &Shell, source: &Item, path: &Path, shown: &str) -> Result<()> {
    if !source.attributes.isdir {
        return write_whole(shell, &mut open(shell, source)?, path, shown, shell.has("f"));
    }
    shell.files.create_directory(path).about(shown)?;
    shell.children(source)?.iter().try_for_each(|child| {
        let name = child.path.file_name().unwrap_or_default();
        copy_item(shell, child, &path.join(name), &format!("{shown}/{}", name.display()))
    })
}

/// The file appears only when it is complete.
fn write_whole(shell: &Shell, source: &mut dyn Read, path: &Path, shown: &str, may_replace: bool) -> Result<()> {
    let existing = shell.look_up(shown, path)?;
    ensure!(existing.as_ref().is_none_or(|it| may_replace && !it.attributes.isdir), "`{shown}': File exists");
    if existing.is_some() && is_stream(path) {
        let stream = std::fs::File::options().append(true).open(path);
        return stream.and_then(|mut stream| io::copy(source, &mut stream)).map(drop).about(shown);
    }
    // The dot keeps a job from taking it for input.
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), format!(".{}._COPYING_", std::process::id()).as_ref()]);
    let (files, draft) = (&shell.files, path.with_file_name(name));
    let mut file = files.create(&draft, false).about(shown)?;
    let restricted = existing.as_ref().map_or(Ok(()), |_| files.restrict_like(&draft, path));
    let written = restricted.and_then(|()| copy_into(source, &mut *file));
    let placed = match (written, existing) {
        (Err(error), _) => Err(error),
        (Ok(_), None) => files.rename(&draft, path),
        (Ok(_), Some(_)) if !is_on_hdfs(path) => std::fs::rename(&draft, path),
        (Ok(_), Some(_)) => match files.delete(path, false) {
            // The draft is now the only copy.
            Ok(()) => return files.rename(&draft, path).about(&draft.to_string_lossy()),
            failed => failed,
        },
    };
    placed.inspect_err(|_| _ = files.remove(&draft)).about(shown)
}

/// A pipe, a device or an open descriptor, which is to be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| !it.is_file())
        || path
            .parent()
            .is_some_and(|it| it == "/dev" || it.ends_with("fd") && (it.starts_with("/dev") || it.starts_with("/proc")))
}

pub(super) fn merge(shell: &mut Shell, operands: &[String]) -> Result<()> {
    let (target, sources) = operands.split_last().expect("there are at least two");
    let mut parts = Vec::new();
    for item in shell.expand(sources, false) {
        parts.extend(if item.attributes.isdir { shell.children(&item)? } else { vec![item] });
    }
    if shell.has_failed {
        return Ok(());
    }
    if let Some(directory) = parts.iter().find(|part| part.attributes.isdir) {
        say(format_args!("getmerge: directories such as `{}' are left out; a pattern can name them", directory.shown));
    }
    let path = shell.resolve(target, true)?;
    let result = path.canonicalize().ok();
    let is_result = |part: &Item| result.is_some() && part.path.canonicalize().ok() == result;
    // Reading an earlier result would double its lines, and leaving out a part would lose them.
    ensure!(!parts.iter().any(is_result), "`{target}' is among the sources: remove it, or merge to another place");
    parts.retain(|part| !part.attributes.isdir && (part.attributes.length > 0 || !shell.has("skip-empty-file")));
    let ending: &[u8] = if shell.has("nl") { b"\n" } else { b"" };
    let mut joined = Joined {
        parts: &mut parts.iter().map(|part| Ok(Box::new(open(shell, part)?.chain(ending)) as _)),
        current: Box::new(io::empty()),
    };
    write_whole(shell, &mut joined, &path, target, true)
}

/// Opens each part only when its turn comes.
struct Joined<'a> {
    parts: &'a mut dyn Iterator<Item = Result<Box<dyn Read>>>,
    current: Box<dyn Read>,
}

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.read(buffer)? {
                0 => match self.parts.next() {
                    Some(part) => self.current = part.map_err(io::Error::other)?,
                    None => return Ok(0),
                },
                count => return Ok(count),
            }
        }
    }
}
