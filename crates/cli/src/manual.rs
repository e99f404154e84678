//! Completions and the manual page, from the same definitions as `--help`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;

pub fn print_completions(shell: clap_complete::Shell, mut command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "mapmill", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// One page, with a section for each command.
pub fn print(mut command: Command) -> Result<()> {
    command.build();
    let (man, mut page) = (Man::new(command.clone()), Vec::new());
    for section in
        [Man::render_title, Man::render_name_section, Man::render_synopsis_section, Man::render_options_section]
    {
        section(&man, &mut page)?;
    }
    add_commands(&command, &mut page)?;
    Ok(io::stdout().write_all(&page)?)
}

fn add_commands(parent: &Command, page: &mut Vec<u8>) -> Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help") {
        writeln!(page, ".SH \"{}\"", command.get_bin_name().unwrap_or_default().to_uppercase())?;
        // These have Hadoop's grammar, and so their own help.
        let usage = [("streaming", crate::streaming::USAGE.into()), ("fs", crate::fs::usage() + "\n")]
            .into_iter()
            .find(|it| it.0 == command.get_name());
        if let Some((_, usage)) = usage {
            writeln!(page, ".nf\n{}.fi", usage.replace('\\', "\\e").replace('-', "\\-"))?;
            continue;
        }
        // The options of every example are given once, with their parent.
        let is_inherited = |option: &clap::Arg| parent.get_arguments().any(|it| it.get_id() == option.get_id());
        let (man, mut text) =
            (Man::new(command.clone().mut_args(|it| if is_inherited(&it) { it.hide(true) } else { it })), Vec::new());
        for section in [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section] {
            section(&man, &mut text)?;
        }
        String::from_utf8(text)?
            .lines()
            .try_for_each(|line| writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line }))?;
        add_commands(command, page)?;
    }
    Ok(())
}
