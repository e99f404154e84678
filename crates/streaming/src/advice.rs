//! Settings that do nothing, or not what they seem to. Hadoop runs such jobs in silence, so they are not refused.

use mapmill_formats::InputFormat;
use mapmill_job::{Commands, Dialect, Property, Settings, properties};

use crate::command;
use crate::key_spec::KeySpecs;

const PARTITIONER: &str = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
const COMPARATOR: &str = "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";

/// What the user should hear about a job before it starts. `given` holds only the settings that are the job's own.
pub fn advise(commands: &Commands, given: &Settings, settings: &Settings) -> Vec<String> {
    let is_given = |name: &str| given.given().any(|(given, _)| given == name);
    let names =
        |property: &Property<String>, class: &str| settings.optional(property).is_some_and(|it| it.contains(class));
    let (partitions_by_field, sorts_by_field) =
        (names(&properties::PARTITIONER, "KeyField"), names(&properties::COMPARATOR, "KeyField"));
    let is_hadoop = commands.dialect == Dialect::Hadoop;
    let (add_partitioner, add_comparator) = match is_hadoop {
        true => (
            format!("add -partitioner {PARTITIONER}"),
            format!("add -D {}={COMPARATOR}", properties::COMPARATOR.name()),
        ),
        false => ("use --partition-by".into(), "use --sort-by".into()),
    };
    let heeds_split_size = !is_hadoop || InputFormat::of(settings).is_ok_and(InputFormat::is_combined);
    let idle = [
        (properties::PARTITION_OPTIONS.name(), partitions_by_field, add_partitioner.clone()),
        (properties::PARTITION_FIELDS.name(), partitions_by_field, add_partitioner),
        (properties::COMPARATOR_OPTIONS.name(), sorts_by_field, add_comparator),
        (
            properties::OUTPUT_CODEC.name(),
            settings.get(&properties::COMPRESS_OUTPUT),
            format!("add -D {}=true", properties::COMPRESS_OUTPUT.name()),
        ),
        (
            properties::LINES_PER_MAP.name(),
            names(&properties::INPUT_FORMAT, "NLine"),
            "add -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat".into(),
        ),
        (properties::SPLIT_MAX.name(), heeds_split_size, format!("for more maps, raise {}", properties::MAPS.name())),
    ];
    let idle = idle.into_iter().filter(|(name, is_used, _)| is_given(name) && !is_used);
    let mut advice: Vec<_> = idle.map(|(name, _, fix)| format!("{name} does nothing in this job; {fix}")).collect();

    for (property, is_used) in
        [(properties::PARTITION_OPTIONS, partitions_by_field), (properties::COMPARATOR_OPTIONS, sorts_by_field)]
    {
        advice.extend(is_used.then(|| advise_on_fields(&property, commands, settings)).into_iter().flatten());
    }
    if is_hadoop {
        let reducing = [("-combiner", &commands.combiner), ("-reducer", &commands.reducer)];
        let unused =
            reducing.iter().filter(|(_, command)| command.is_some() && settings.get(&properties::REDUCES) == 0);
        advice.extend(unused.map(|(option, _)| format!("{option} does nothing in a job with 0 reducers")));
        let texts = [&commands.mapper, &commands.combiner, &commands.reducer].into_iter().flatten();
        advice.extend(texts.filter_map(|text| command::shell_syntax_in(text)));
    }
    advice
}

fn advise_on_fields(property: &Property<String>, commands: &Commands, settings: &Settings) -> Vec<String> {
    let (name, separator) = (property.name(), settings.get(&properties::KEY_FIELD_SEPARATOR));
    let options = settings.optional(property).unwrap_or_default();
    let Ok(specs) = KeySpecs::parse(&options, &separator, 0, Dialect::Hadoop) else { return Vec::new() };
    let ignored = specs
        .ignored
        .iter()
        .map(|word| format!("`{word}` does nothing in {name}, which knows only -k, -n, -r and -nr"));
    let (key_fields, line_separator) =
        (settings.get(&properties::MAP_KEY_FIELDS), settings.get(&properties::MAP_OUTPUT_SEPARATOR));
    let last = specs.specs.iter().map(|spec| spec.start.0.max(spec.end.0)).max().unwrap_or(0);
    let fix = match separator == line_separator {
        _ if commands.mapper.is_none() || settings.optional(&properties::MAP_OUTPUT).is_some() => None,
        true if last > key_fields as usize => Some(format!(
            "field {last}, but the key has only {key_fields}; add -D {}={last}",
            properties::MAP_KEY_FIELDS.name()
        )),
        false if separator == "\t" && key_fields > 1 && options.contains("-k") => {
            let fix = properties::KEY_FIELD_SEPARATOR.name();
            Some(format!(
                "fields between tabs, but the key's are between `{line_separator}`; add -D {fix}={line_separator}"
            ))
        }
        _ => None,
    };
    ignored.chain(fix.map(|fix| format!("{name} names {fix}"))).collect()
}
