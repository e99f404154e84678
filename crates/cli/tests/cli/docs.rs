//! The docs agree with the product.

use std::fmt::Write;
use std::fs;

use mapmill_job::properties;

use crate::page::{pages, run_blocks};
use crate::place::{Place, repository};

#[test]
fn the_commands_on_each_page_print_what_it_shows() {
    let counts = pages().into_iter().map(|page| {
        let place = Place::new();
        if page == "README.md" {
            place.write("LICENSE", fs::read(repository().join("LICENSE")).unwrap());
        }
        run_blocks(&page, "sh", |script| {
            place.shell(&format!("set -e; PATH=${{MAPMILL%/*}}:$PATH HOME=$PWD\n{script}"))
        })
    });
    assert!(counts.sum::<usize>() > 0);
}

#[test]
fn completions_and_the_manual_page_know_the_options() {
    let place = Place::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(place.mapmill(&["completions", shell]).succeeds().contains("total-order"));
    }
    let page = place.mapmill(&["manual"]).succeeds();
    assert!(
        [".TH mapmill 1", "total\\-order", "MAPMILL JOB STATUS", "\\-inputformat"].iter().all(|it| page.contains(it))
    );
}

/// To rewrite the page after changing the table, run this test with `UPDATE_DOCS=1`.
#[test]
fn the_properties_page_is_made_from_the_table() {
    let code = |texts: &[&str]| {
        texts.iter().map(|text| format!("`{text}`").replace("`\t`", "tab")).collect::<Vec<_>>().join(", ")
    };
    let mut tables = String::from(
        "## Properties that mapmill reads\n\n| Name, then old names | Default | Meaning |\n|---|---|---|\n",
    );
    for it in properties::ALL {
        let names = code(&[&[it.name], it.old_names].concat());
        let on_yarn = it.yarn_default.map(|default| format!(", on YARN `{default}`")).unwrap_or_default();
        writeln!(tables, "| {names} | {}{on_yarn} |{} |", code(it.default.as_slice()), it.help).unwrap();
    }
    tables += "\n## Properties that are refused\n\n| Names | Values that are accepted |\n|---|---|\n";
    for (names, harmless) in properties::UNSUPPORTED {
        writeln!(tables, "| {} | {} |", code(names), code(harmless)).unwrap();
    }

    let path = repository().join("docs/properties.md");
    let page = fs::read_to_string(&path).unwrap();
    let expected = page[..page.find("## ").unwrap_or(page.len())].to_owned() + &tables;
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), expected);
}
