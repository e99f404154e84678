//! `${name}` in the value of a property, as Hadoop's `Configuration.substituteVars` expands it.

use std::env;

use crate::{Error, Result, Settings};

const MOST_SUBSTITUTIONS: usize = 20;
/// Values that refer to each other several times grow fast.
const LONGEST_VALUE: usize = 64 << 20;

/// Expansion stops at the first variable that has no value, and a variable that leads to itself is left alone.
pub(crate) fn expand(text: &str, settings: &Settings) -> Result<String> {
    let mut expanded = text.to_owned();
    for _ in 0..MOST_SUBSTITUTIONS {
        let Some((start, name)) = first_variable(&expanded) else { return Ok(expanded) };
        let Some(value) = value_of(name, settings) else { return Ok(expanded) };
        let reference = start..start + name.len() + "${}".len();
        if value.contains(&expanded[reference.clone()]) {
            return Ok(text.to_owned());
        }
        expanded.replace_range(reference, &value);
        if expanded.len() > LONGEST_VALUE {
            break;
        }
    }
    Err(Error::Invalid(format!("the variables in `{text}` are too many, or nested too deeply")))
}

/// The offset and the name of the first variable with no other inside it.
fn first_variable(text: &str) -> Option<(usize, &str)> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let end = rest.find(['}', '$', ' ']).filter(|&end| end > 0 && rest[end..].starts_with('}'))?;
        Some((start, &rest[..end]))
    })
}

fn value_of(name: &str, settings: &Settings) -> Option<String> {
    let outside = match (name, name.strip_prefix("env.")) {
        (_, Some(variable)) => match variable.split_once('-') {
            Some((variable, default)) => Some(match variable.strip_suffix(':') {
                Some(variable) => env::var(variable).ok().filter(|it| !it.is_empty()).unwrap_or_else(|| default.into()),
                None => env::var(variable).unwrap_or_else(|_| default.into()),
            }),
            None => env::var(variable).ok(),
        },
        // The system properties of a JVM that site files use.
        ("user.name", _) => whoami::username().ok(),
        ("user.home", _) => env::var("HOME").ok(),
        ("user.dir", _) => env::current_dir().ok().map(|directory| directory.display().to_string()),
        ("java.io.tmpdir", _) => Some("/tmp".into()),
        _ => None,
    };
    let default = match name {
        "hadoop.tmp.dir" => Some("/tmp/hadoop-${user.name}"),
        "yarn.resourcemanager.hostname" | "yarn.nodemanager.hostname" => Some("0.0.0.0"),
        _ => None,
    };
    outside.or_else(|| settings.text(name).or(default).map(Into::into))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_as_in_hadoop() {
        let mut settings = Settings::default();
        for (name, value) in [("n", "1"), ("a1", "nested"), ("loop", "x${loop}"), ("p", "${q}"), ("q", "${p}")] {
            settings.set(name, value).unwrap();
        }
        for (text, expected) in [
            ("${a${n}}", "nested"),
            ("${n} ${unbound} ${n}", "1 ${unbound} ${n}"),
            ("${} ${a b} $n ${n}", "${} ${a b} $n 1"),
            ("${n}${loop}", "${n}${loop}"),
            ("${env.CARGO_PKG_NAME} ${env.NO_SUCH_NAME:-x} ${env.NO_SUCH_NAME-y-z}", "mapmill-job x y-z"),
            ("${mapreduce.job.queuename}", "default"),
        ] {
            assert_eq!(expand(text, &settings).unwrap(), expected);
        }
        assert!(expand("${p}", &settings).is_err());
    }
}
