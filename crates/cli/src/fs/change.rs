//! The commands that make, move, remove and give away files.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mapmill_storage::{FileSystem, split_uri};

use super::{About, Item, Shell, copy};
use crate::say;

pub(super) fn rename(shell: &mut Shell, operands: &[String]) -> Result<()> {
    copy::transfer(shell, operands, [false; 2], |shell, source, path, shown| {
        let [from, to] = [&*source.path, path].map(|path| split_uri(path).map(|(root, _)| root));
        ensure!(from == to, "`{}': Does not match target filesystem", source.shown);
        shell.files.rename(&source.path, path).about(shown)
    })
}

pub(super) fn remove(shell: &mut Shell, operands: &[String]) -> Result<()> {
    let is_there =
        |given: &&String| !shell.has("f") || !shell.matches(given, false).is_ok_and(|found| found.is_empty());
    let operands: Vec<_> = operands.iter().filter(is_there).cloned().collect();
    shell.for_each(&operands, |shell, Item { shown, path, attributes }| {
        ensure!(
            !attributes.isdir || shell.has("r") || shell.has("R") || shell.name == "rmr",
            "`{shown}': Is a directory"
        );
        let is_root =
            split_uri(path).map_or_else(|| path.canonicalize().is_ok_and(|it| it.parent().is_none()), |it| it.1 == "/");
        ensure!(!is_root, "`{shown}': will not delete the root directory");
        ensure!(Path::new(shown).file_name().is_some(), "`{shown}': will not delete `.' or `..'");
        if !shell.has("skipTrash") {
            if let Some(place) = shell.files.move_to_trash(path).about(shown)? {
                say(format_args!("Moved: '{shown}' to trash at: {place}"));
                return Ok(());
            }
            // Hadoop would keep a trash of the client's own, so deleting would take a file that the user expects back.
            let expects_trash = shell.settings.text("fs.trash.interval").is_some_and(|it| it.trim().parse() != Ok(0.0));
            let is_in_trash = path.iter().any(|name| name == ".Trash");
            ensure!(
                !expects_trash || is_in_trash,
                "`{shown}': its file system keeps no trash; to delete it, add -skipTrash"
            );
        }
        shell.files.delete(path, true).about(shown)?;
        Ok(writeln!(stdout(), "Deleted {shown}")?)
    })
}

pub(super) fn remove_directory(shell: &mut Shell, operands: &[String]) -> Result<()> {
    shell.for_each(operands, |shell, item| {
        ensure!(item.attributes.isdir, "`{}': Is not a directory", item.shown);
        ensure!(shell.children(item)?.is_empty(), "`{}': Directory is not empty", item.shown);
        shell.files.delete(&item.path, false).about(&item.shown)
    })
}

pub(super) fn make_directory(shell: &mut Shell, operands: &[String]) -> Result<()> {
    for given in operands {
        let made = shell.resolve(given, false).and_then(|path| match shell.look_up(given, &path)? {
            Some(found) if !found.attributes.isdir => bail!("`{given}': Is not a directory"),
            _ if shell.has("p") => shell.files.create_directories(&path).about(given),
            Some(_) => bail!("`{given}': File exists"),
            None => shell.files.create_directory(&path).about(given),
        });
        shell.note(made);
    }
    Ok(())
}

pub(super) fn touch(shell: &mut Shell, operands: &[String]) -> Result<()> {
    for given in operands {
        let made = shell.resolve(given, false).and_then(|path| match shell.look_up(given, &path)? {
            Some(found) if found.attributes.isdir => bail!("`{given}': Is a directory"),
            Some(found) if found.attributes.length > 0 => bail!("`{given}': Not a zero-length file"),
            Some(_) => Ok(()),
            None => shell.files.write(&path, b"").about(given),
        });
        shell.note(made);
    }
    Ok(())
}

/// Acts on each operand after the first, and with `-R` on all below it.
fn change(shell: &mut Shell, operands: &[String], act: impl Fn(&Shell, &Item) -> Result<()>) -> Result<()> {
    shell.for_each(&operands[1..], |shell, item| match shell.has("R") {
        true => shell.walk(item, &mut |item| act(shell, item)),
        false => act(shell, item),
    })
}

pub(super) fn set_mode(shell: &mut Shell, operands: &[String]) -> Result<()> {
    change(shell, operands, |shell, Item { shown, path, attributes }| {
        let mode = mapmill_storage::changed_mode(&operands[0], attributes.permission.into(), attributes.isdir);
        let mode = mode.with_context(|| format!("mode '{}' does not match the expected pattern.", operands[0]))?;
        shell.files.set_mode(path, mode).about(shown)
    })
}

pub(super) fn set_owner(shell: &mut Shell, operands: &[String]) -> Result<()> {
    let given = &*operands[0];
    let (owner, group) = if shell.name == "chgrp" { ("", given) } else { given.split_once(':').unwrap_or((given, "")) };
    let [owner, group] = [owner, group].map(|name| Some(name).filter(|name| !name.is_empty()));
    change(shell, operands, |shell, item| shell.files.set_owner(&item.path, owner, group).about(&item.shown))
}
