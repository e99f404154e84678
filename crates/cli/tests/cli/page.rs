//! Runs the commands on a page of the docs.

use std::fs;

use crate::place::{Ended, repository};

/// Runs each block that is fenced with this label, and gives how many there were. A `text` block that comes
/// next is what it must print.
pub fn run_blocks(page: &str, label: &str, shell: impl Fn(&str) -> Ended) -> usize {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let blocks: Vec<_> = text.split("\n```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap()).collect();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let commands: Vec<_> = blocks.iter().enumerate().filter(|(_, block)| block.0 == label).collect();
    for (index, (_, script)) in &commands {
        println!("{page}: {script}");
        let printed = shell(script).succeeds();
        if let Some(("text", shown)) = blocks.get(index + 1) {
            assert_eq!(words(&printed), words(shown));
        }
    }
    commands.len()
}

pub fn pages() -> Vec<String> {
    let names =
        fs::read_dir(repository().join("docs")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).chain(["README.md".into()]).collect()
}
