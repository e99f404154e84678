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
        let mut places: Vec<_> =
            secrets_in(value).map(|it| (it.as_ptr().addr() - value.as_ptr().addr(), it.len())).collect();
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
    ["secret", "password", "passwd", "passphrase"].iter().any(|sign| letters.contains(sign))
        || letters.match_indices("key").any(|(at, _)| kinds_of_key.iter().any(|kind| letters[..at].ends_with(kind)))
        || ["token", "credential", "credentials"].iter().any(|end| letters.ends_with(end))
        || ["pass", "pwd", "auth", "sig", "signature"].contains(&last_word)
}

/// The secrets inside a command, a URL, a list of variables or JSON.
fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |it: char| it.is_whitespace() || ",;&?'\"".contains(it);
    let value_at = move |start: usize| {
        let rest = &text[start..];
        match rest.chars().next().filter(|it| "'\"".contains(*it)) {
            Some(quote) => rest[1..].split(quote).next(),
            None => rest.split(is_boundary).next(),
        }
    };
    let assigned = text.match_indices(['=', ' ', '\t', '\n']).filter_map(move |(at, sign)| {
        let name = text[..at].rsplit(is_boundary).next()?;
        let is_named = (is_secret(name) && (sign == "=" || name.starts_with("--"))) || name == "Bearer";
        let blanks =
            if sign == "=" || !is_named { 0 } else { text[at + 1..].len() - text[at + 1..].trim_start().len() };
        is_named.then(|| value_at(at + 1 + blanks))?
    });
    let in_json = text.match_indices("\":").filter_map(move |(at, _)| {
        let start = text.len() - text[at + 2..].trim_start().len();
        text[..at].rsplit('"').next().filter(|name| is_secret(name)).and_then(|_| json_value(&text[start..]))
    });
    let in_urls = text.match_indices("://").filter_map(move |(at, _)| {
        let authority = text[at + 3..].split(|it: char| it == '/' || it.is_whitespace()).next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
    });
    assigned.chain(in_json).chain(in_urls).filter(|secret| !secret.is_empty())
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
