//! Keeps what looks like a secret out of the history. It is never written, so no view can show it.

use crate::secrets::{is_secret, likely_secrets_in, offset_in, secrets_in};

const MASK: &str = "<redacted>";
/// A shorter value would be found by chance in other text.
const SHORTEST_SOUGHT: usize = 6;
const PUNCTUATION: [char; 8] = [',', '|', ')', '}', ']', '<', '>', '`'];

/// Knows a job's secrets, and hides them wherever they turn up.
#[derive(Clone, Default)]
pub(crate) struct Masker(Vec<String>);

impl Masker {
    /// Takes each name and value that a job was given.
    pub fn new<'a>(given: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in given {
            secrets.extend(is_secret(name).then_some(value.trim().trim_matches('"')));
            // Punctuation may or may not end one.
            secrets.extend(secrets_in(value).flat_map(|secret| secret.split(PUNCTUATION).take(1).chain([secret])));
            secrets.extend(likely_secrets_in(value).filter(|it| it.contains(|it: char| it.is_ascii_digit())));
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
            secrets_in(value).chain(likely_secrets_in(value)).map(|it| (offset_in(value, it), it.len())).collect();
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
            r#"curl -d 'user[password]=S1' -d '{"api key": "S2"}'"#,
            "mysql -pS1!S2 | mysql -p'S3' | mysql -pSecretS4",
            r#"curl -u bob:'S1' -u "$USER":S2 redis://u:/S3@db"#,
            r"run(['load','--password','S1']); load '--token' S2 --password S3\ S4",
        ] {
            let masked = Masker::default().setting("mapper", command);
            assert!(!["S1", "S2", "S3", "S4"].iter().any(|secret| masked.contains(secret)), "{masked}");
        }
        for command in [
            "sort -u in | mkdir -p x | date -u +%H:%M",
            "curl --no-auth http://host:80/a@b",
            "grep -c token in | grep 'bad password:' | TOKEN= cat",
            "docker run -v $PWD:/work é:é é://é:é",
        ] {
            assert_eq!(Masker::default().setting("mapper", command), command);
        }
    }

    #[test]
    fn a_log_loses_what_may_be_a_secret_and_keeps_plain_words() {
        let given = [("a", "f(password=hunter22)"), ("b", "X-Api-Key: sesame99"), ("c", "if token: result = 1")];
        assert_eq!(Masker::new(given.into_iter()).text("hunter22 sesame99 result"), "<redacted> <redacted> result");
        assert_eq!(Masker::new([("a", "f(password=hunter22,h)")].into_iter()).text("hunter22"), "<redacted>");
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
