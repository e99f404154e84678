//! Keeps what looks like a secret out of the history. It is never written, so no view can show it.

const MASK: &str = "<redacted>";
/// A shorter value would be found by chance in other text.
const SHORTEST_SOUGHT: usize = 6;

/// Knows a job's secrets, and hides them wherever they turn up.
#[derive(Clone, Default)]
pub(crate) struct Masker(Vec<String>);

impl Masker {
    /// Takes each name and value that a job was given.
    pub fn new<'a>(given: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in given {
            secrets.extend(is_secret(name).then_some(value.trim().trim_matches('"')));
            secrets.extend(secrets_in(value));
        }
        // A program may print one with or without JSON's escapes, and a log can be cut between its lines.
        let unescaped = secrets.iter().filter_map(|it| serde_json::from_str(&format!("\"{it}\"")).ok());
        let escaped =
            secrets.iter().filter_map(|it| serde_json::to_string(it).ok()).map(|it| it[1..it.len() - 1].into());
        let respelt: Vec<String> = unescaped.chain(escaped).collect();
        secrets.extend(respelt.iter().map(String::as_str));
        let mut secrets: Vec<_> = secrets.into_iter().flat_map(|it| it.lines().chain([it])).map(str::trim).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SOUGHT);
        secrets.sort_by_key(|&secret| (std::cmp::Reverse(secret.len()), secret));
        secrets.dedup();
        Self(secrets.into_iter().map(String::from).collect())
    }

    /// A value that the job was given under this name.
    pub fn setting(&self, name: &str, value: &str) -> String {
        if is_secret(name) {
            return MASK.into();
        }
        let (mut masked, mut end) = (String::new(), 0);
        let mut places: Vec<_> = secrets_in(value).map(|it| (offset_in(value, it), it.len())).collect();
        places.sort();
        for (start, length) in places {
            if start >= end {
                masked.extend([&value[end..start], MASK]);
            }
            end = end.max(start + length);
        }
        self.text(&(masked + &value[end..]))
    }

    /// Text that may repeat a secret, such as a log.
    pub fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, secret| text.replace(secret, MASK))
    }
}

/// After the secrets in Hadoop's default `hadoop.security.sensitive-config-keys`. A key alone is too common a word here.
fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let letters = name.replace(|it: char| !it.is_ascii_alphanumeric(), "");
    let last_word = name.rsplit(|it: char| !it.is_ascii_alphanumeric()).next().unwrap_or_default();
    let kinds_of_key = ["api", "access", "account", "private", "encryption", "session"];
    ["secret", "password", "passwd", "passphrase", "sshpass"].iter().any(|sign| letters.contains(sign))
        || letters.match_indices("key").any(|(at, _)| kinds_of_key.iter().any(|kind| letters[..at].ends_with(kind)))
        || ["token", "credential", "credentials"].iter().any(|end| letters.ends_with(end))
        || ["pass", "pwd", "auth", "sig", "signature"].contains(&last_word)
}

/// The secrets inside a command, a URL, a list of variables or JSON.
fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let named = text.split(|it| !is_in_name(it)).filter(|name| !name.is_empty()).filter_map(move |name| {
        let (before, rest) = text.split_at(offset_in(text, name));
        secret_after(before, name, rest)
    });
    let in_urls = text.match_indices("://").filter_map(move |(at, _)| password_of_url(&text[at + 3..]));
    named.chain(in_urls).filter(|secret| !secret.is_empty())
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The secret that a name announces. `rest` is the text from that name on.
fn secret_after<'a>(before: &str, name: &str, rest: &'a str) -> Option<&'a str> {
    let after = &rest[name.len()..];
    let next_word = || after.starts_with(char::is_whitespace).then(|| shell_value(skip_blanks(after)));
    match &*name.to_ascii_lowercase() {
        "bearer" => next_word(),
        "basic" if before.trim_end().ends_with(':') => next_word(),
        "-u" | "--user" => Some(next_word()?.split_once(':')?.1),
        _ if name.starts_with("-p") && !is_secret(name) && before.contains("mysql") => Some(shell_value(&rest[2..])),
        _ if !is_secret(name) => None,
        _ if after.starts_with('=') => Some(shell_value(&after[1..])),
        _ if after.starts_with("\":") => json_value(after[2..].trim_start()),
        _ => match after.trim_start_matches(['\\', '"', '\'']).trim_start().strip_prefix(['=', ':']) {
            Some(value) => Some(shell_value(skip_blanks(value))),
            None => next_word().filter(|_| name.starts_with('-')),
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
        if let Some(inside) = text.strip_prefix(quote) {
            let plain = inside.replace(escaped, &" ".repeat(escaped.len()));
            return &inside[..plain.find(quote).unwrap_or(inside.len())];
        }
    }
    let word = text.split(|it: char| it.is_whitespace() || ";&'\"".contains(it)).next().unwrap_or_default();
    let starts_a_variable = |at: &usize| word[at + 1..].trim_start_matches(is_in_name).starts_with('=');
    &word[..word.match_indices(',').map(|(at, _)| at).find(starts_a_variable).unwrap_or(word.len())]
}

/// Takes what follows `://`. People leave a slash in a password as it is, so only a port shows that there is none.
fn password_of_url(rest: &str) -> Option<&str> {
    let (user, rest) = rest.split(char::is_whitespace).next()?.split_once(':')?;
    (!user.contains('/')).then_some(())?;
    let to_slash = rest.split('/').next()?;
    let has_port = user.contains(['@', '[']) || to_slash.bytes().all(|byte| byte.is_ascii_digit());
    to_slash.rsplit_once('@').or_else(|| rest.split_once('@').filter(|_| !has_port)).map(|(password, _)| password)
}

/// The value that `text` starts with, without its quotes.
fn json_value(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok().map(|_| text[..values.byte_offset()].trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_however_a_command_spells_it() {
        for command in [
            "load --token \\\n  S1",
            r#"bash -c "load --password \"S1 S2\"""#,
            r#"curl -d "{\"password\": \"S1\"}""#,
            "f({'password': 'S1'}); password = S2",
            r"PASSWORD=$'S1' SSHPASS='S2'\''S3' load -password S4",
            "load --password=S1,S2 postgres://u:S3/S4@db/x",
            "curl -u bob:S1 -H 'authorization: bearer S2' -H 'Authorization: Basic S3' -H 'X-Api-Key: S4'",
            "mysql -pS1!S2 | mysql -p'S3'",
        ] {
            let masked = Masker::default().setting("mapper", command);
            assert!(!["S1", "S2", "S3", "S4"].iter().any(|secret| masked.contains(secret)), "{masked}");
        }
        for command in ["sort -u in | mkdir -p x", "curl http://host:80/a@b", "grep -c token in", "TOKEN= cat"] {
            assert_eq!(Masker::default().setting("mapper", command), command);
        }
    }

    #[test]
    fn secrets_are_masked_by_name_by_place_and_where_they_are_repeated() {
        let given = [
            ("fs.s3a.secret.key", "hunter22", MASK),
            ("fs.s3a.server-side-encryption.key", "k", MASK),
            (
                "db",
                r#"{"user":"ann","password":"a\"b,c","port":1}"#,
                r#"{"user":"ann","password":"<redacted>","port":1}"#,
            ),
            ("DB_PASS", "x", MASK),
            ("stream.num.map.output.key.fields", "2", "2"),
            ("dfs.block.access.token.enable", "true", "true"),
            ("mapreduce.map.env", "A=1,API_TOKEN=abc,B=hunter22", "A=1,API_TOKEN=<redacted>,B=<redacted>"),
            ("url", "https://ann:p@ss@host/a?sig=12&b=2", "https://ann:<redacted>@host/a?sig=<redacted>&b=2"),
            ("reducer", "load --password \t x", "load --password \t <redacted>"),
            ("private.key", "first line\nsecond line", MASK),
            ("pin.secret", "12345\n67890", MASK),
            ("quoted.password", r#"pa"ssword"#, MASK),
            ("json", r#"{"token": "back\\slash"}"#, r#"{"token": "<redacted>"}"#),
            ("mapper", "load --password 'a b' | grep password x", "load --password '<redacted>' | grep password x"),
        ];
        let masker = Masker::new(given.iter().map(|(name, value, _)| (*name, *value)));
        given.iter().for_each(|(name, value, shown)| assert_eq!(masker.setting(name, value), *shown));
        assert_eq!(masker.text("bad key hunter22 at x"), "bad key <redacted> at x");
        assert_eq!(masker.text("  second line, back\\slash"), "  <redacted>, <redacted>");
        assert_eq!(masker.text("12345\n67890 pa\\\"ssword"), "<redacted> <redacted>");
    }
}
