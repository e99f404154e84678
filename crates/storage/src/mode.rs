//! File modes, as `chmod` and a umask spell them.

/// `mode` after a `change`, which is octal or clauses such as `go-w,a+rX`.
pub fn changed_mode(change: &str, mode: u32, is_directory: bool) -> Option<u32> {
    if let Ok(octal) = u32::from_str_radix(change, 8) {
        return (octal <= 0o1777).then_some(octal);
    }
    let bits = |letters: &str, table: &[(char, u32)]| {
        letters.chars().try_fold(0, |bits, letter| Some(bits | table.iter().find(|it| it.0 == letter)?.1))
    };
    change.split(',').try_fold(mode, |mode, clause| {
        let (who, rest) = clause.split_at(clause.find(['+', '-', '='])?);
        let who =
            bits(if who.is_empty() { "a" } else { who }, &[('u', 0o700), ('g', 0o70), ('o', 0o1007), ('a', 0o1777)])?;
        let search = if is_directory || mode & 0o111 != 0 { 0o111 } else { 0 };
        let what = who & bits(&rest[1..], &[('r', 0o444), ('w', 0o222), ('x', 0o111), ('X', search), ('t', 0o1000)])?;
        Some(match &rest[..1] {
            "+" => mode | what,
            "-" => mode & !what,
            _ => mode & !who | what,
        })
    })
}

/// The mode of a new file. An octal umask names what is taken away, and a symbolic one what is left.
pub(crate) fn new_file_mode(umask: &str) -> Option<u32> {
    let named = changed_mode(umask, 0, true)?;
    Some(0o666 & if umask.ends_with(|it: char| it.is_ascii_digit()) { !named } else { named })
}
