//! Finds what looks like a secret in a command, a URL, a list of variables or JSON.

/// How far past `://` a password is sought, so that a long list of URLs is not read once for each.
const LONGEST_LOGIN: usize = 256;
const LONGEST_NAME: usize = 256;

/// After the secrets in Hadoop's default `hadoop.security.sensitive-config-keys`. A key alone is too common a word here.
pub(crate) fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let letters = name.replace(|it: char| !it.is_ascii_alphanumeric(), "");
    let last_word = name.rsplit(|it: char| !it.is_ascii_alphanumeric()).next().unwrap_or_default();
    let kinds_of_key = ["api", "access", "account", "private", "encryption", "session"];
    ["secret", "password", "passwd", "passphrase", "sshpass"].iter().any(|sign| letters.contains(sign))
        || letters.match_indices("key").any(|(at, _)| kinds_of_key.iter().any(|kind| letters[..at].ends_with(kind)))
        || ["token", "credential", "credentials"].iter().any(|end| letters.ends_with(end))
        || ["pass", "pwd", "auth", "sig", "signature"].contains(&last_word)
}

/// Those that are spelt in a way that leaves little doubt.
pub(crate) fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |it: char| it.is_whitespace() || ",;&?'\"".contains(it);
    let assigned = text.match_indices(['=', ' ', '\t', '\n']).filter_map(move |(at, sign)| {
        let before = &text[text.ceil_char_boundary(at.saturating_sub(LONGEST_NAME))..at];
        let (name, rest) = (before.rsplit(is_boundary).next()?, &text[at + 1..]);
        let is_named =
            (is_secret(name) && (sign == "=" || (name.starts_with("--") && takes_value(name)))) || name == "Bearer";
        is_named.then(|| shell_value(if sign == "=" { rest } else { skip_blanks(rest) }))
    });
    let in_json = text.match_indices("\":").filter_map(move |(at, _)| {
        text[..at].rsplit('"').next().filter(|name| is_secret(name))?;
        json_value(text[at + 2..].trim_start())
    });
    let in_urls = text.match_indices("://").filter_map(move |(at, _)| password_of_url(&text[at + 3..]));
    assigned.chain(in_json).chain(in_urls).filter(|secret| !secret.is_empty())
}

/// Those whose spelling ordinary code can have too, as in `if token: count += 1`.
pub(crate) fn likely_secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let first_mysql = text.find("mysql").unwrap_or(text.len());
    let found = text.split(|it| !is_in_name(it)).filter(|name| !name.is_empty()).filter_map(move |name| {
        let (before, rest) = text.split_at(offset_in(text, name));
        let is_mysql_password = name.starts_with("-p") && name != "-password" && before.len() > first_mysql;
        if is_mysql_password { Some(shell_value(&rest[2..])) } else { announced(before, name, &rest[name.len()..]) }
    });
    found.filter(|secret| !secret.is_empty())
}

pub(crate) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn takes_value(name: &str) -> bool {
    name.starts_with('-') && !name.starts_with("--no-")
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

/// The secret that a name announces, given the text on both sides of it.
fn announced<'a>(before: &str, name: &str, after: &'a str) -> Option<&'a str> {
    // The name may be quoted, or an item of a list.
    let gap = after.strip_prefix(['"', '\'']).map_or(after, |rest| rest.strip_prefix(',').unwrap_or(rest));
    let next = (gap.starts_with(char::is_whitespace) || after.len() - gap.len() == 2).then(|| skip_blanks(gap));
    let next_word = || next.map(shell_value);
    match &*name.to_ascii_lowercase() {
        "bearer" => next_word(),
        "basic" if before.trim_end().ends_with(':') => next_word(),
        "-u" | "--user" => {
            let login = next_word().filter(|word| !word.starts_with('+') && !word.contains("://"))?;
            let after_colon = || Some(shell_value(next?.split(char::is_whitespace).next()?.split_once(':')?.1));
            login.split_once(':').map(|(_, password)| password).filter(|it| !it.is_empty()).or_else(after_colon)
        }
        // As in `$PWD:/work`, and in `grep 'bad password:' log`.
        _ if !is_secret(name)
            || before.ends_with(['$', '/'])
            || after.starts_with(":' ")
            || after.starts_with(":\" ") =>
        {
            None
        }
        _ if after.starts_with('=') => None,
        _ => match after.trim_start_matches(['\\', '"', '\'']).trim_start().strip_prefix(['=', ':']) {
            Some(value) => Some(shell_value(skip_blanks(value))),
            None => next_word().filter(|_| takes_value(name)),
        },
    }
}

fn skip_blanks(text: &str) -> &str {
    text.trim_start().trim_start_matches("\\\n").trim_start()
}

/// The word that `text` starts with, without its outer quotes.
fn shell_value(text: &str) -> &str {
    let text = text.strip_prefix('$').filter(|rest| rest.starts_with('\'')).unwrap_or(text);
    // Each kind of quote, and how it is spelt inside itself.
    for (quote, escaped) in [("\\\"", "\\\\\\\""), ("\"", "\\\""), ("'", "'\\''")] {
        let Some(inside) = text.strip_prefix(quote) else { continue };
        let mut rest = inside.chars();
        while !rest.as_str().is_empty() {
            match rest.as_str().strip_prefix(escaped) {
                Some(after) => rest = after.chars(),
                None if rest.as_str().starts_with(quote) => break,
                None => _ = rest.next(),
            }
        }
        return &inside[..inside.len() - rest.as_str().len()];
    }
    let starts_a_variable =
        |rest: &str| rest.trim_start_matches(is_in_name).starts_with(['=', ':']) || rest.starts_with([' ', '"', '\'']);
    let ends_word = |&(at, it): &(usize, char)| {
        ((it.is_whitespace() || ";&".contains(it)) && !text[..at].ends_with('\\'))
            || "'\"".contains(it)
            || (it == ',' && starts_a_variable(&text[at + 1..]))
    };
    &text[..text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at)]
}

/// Takes what follows `://`. People leave a slash in a password as it is, so only a port shows that there is none.
fn password_of_url(rest: &str) -> Option<&str> {
    let authority = rest.split(|it: char| it == '/' || it.is_whitespace()).next()?;
    if let Some((login, _)) = authority.rsplit_once('@') {
        return Some(login.split_once(':')?.1);
    }
    let (user, start) = authority.split_once(':')?;
    let has_port = user.starts_with('[') || start.starts_with(['$', '{', '%']) || start.parse::<u16>().is_ok();
    let word = rest[user.len() + 1..rest.floor_char_boundary(user.len() + LONGEST_LOGIN)].split_whitespace().next()?;
    word.split_once('@').filter(|_| !has_port).map(|(password, _)| password)
}

/// The value that `text` starts with, without its quotes.
fn json_value(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok().map(|_| text[..values.byte_offset()].trim_matches('"'))
}
