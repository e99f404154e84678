//! What a job's commands and settings come to, as Hadoop's `StreamJob.setJobConf` works it out.

use mapmill_formats::{InputFormat, Kind, Kinds, SequenceWriter, java};
use mapmill_job::{Commands, Dialect, Error, LineEnds, Property, Result, Settings, properties};

use crate::key_spec::KeySpecs;
use crate::library::{class_in, missing};
use crate::partitioning::Rule;
use crate::sorting::Order;
use crate::{Decoder, Encoder, KeySplitter, MapperClass, Partitioning, ReducerClass, Sorting};

/// A mapper, combiner or reducer.
pub enum Step<C> {
    /// A program.
    Command(Piped),
    /// One of Hadoop's classes.
    Class(C),
}

/// A program, and how it is spoken to.
pub struct Piped {
    /// As the user wrote it. Without one, its input is its output.
    pub command: Option<String>,
    /// What it reads.
    pub input: Encoder,
    /// What it writes.
    pub output: Decoder,
}

/// What becomes of a job's last records.
#[derive(PartialEq)]
pub enum OutputFormat {
    /// The bytes that the last command writes are the part.
    Verbatim,
    /// Hadoop's `TextOutputFormat`.
    Text(Encoder),
    /// Hadoop's `SequenceFileOutputFormat`.
    Sequence,
    /// Hadoop's `NullOutputFormat`.
    Null,
}

/// Every step of a job.
#[expect(missing_docs, reason = "each is named for its type")]
pub struct Recipe {
    pub dialect: Dialect,
    pub input: InputFormat,
    pub mapper: Step<MapperClass>,
    pub combiner: Option<Step<ReducerClass>>,
    pub reducer: Step<ReducerClass>,
    pub output: OutputFormat,
    /// The kinds of the records between mapper and reducer.
    pub kinds: Kinds,
    pub sorting: Sorting,
    pub partitioning: Partitioning,
}

impl Recipe {
    /// Refuses whatever cannot work.
    pub fn new(commands: &Commands, settings: &Settings) -> Result<Self> {
        let (dialect, input) = (commands.dialect, InputFormat::of(settings)?);
        let reader = Reader { settings, dialect, has_reducers: settings.get(&properties::REDUCES) > 0 };
        let map_output =
            reader.decoder(&properties::MAP_OUTPUT, &properties::MAP_OUTPUT_SEPARATOR, &properties::MAP_KEY_FIELDS)?;
        let reduce_output = reader.decoder(
            &properties::REDUCE_OUTPUT,
            &properties::REDUCE_OUTPUT_SEPARATOR,
            &properties::REDUCE_KEY_FIELDS,
        )?;
        let mapper = match reader.class(&commands.mapper, &properties::MAPPER, "IdentityMapper") {
            Some(class) => Step::Class(MapperClass::new(&class, settings)?),
            None => Step::Command(Piped {
                command: commands.mapper.clone(),
                input: reader.map_input(input)?,
                output: map_output.clone(),
            }),
        };
        let is_aggregate = dialect == Dialect::Hadoop
            && commands.reducer.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("aggregate"));
        let (combiner, reducer) = match is_aggregate {
            true => ["Combiner", "Reducer"].map(|it| Some(format!("org.apache.hadoop.ValueAggregator{it}"))).into(),
            false => (commands.combiner.clone(), commands.reducer.clone()),
        };
        let reducer_class = reader.class(&reducer, &properties::REDUCER, "IdentityReducer");
        let kinds = reader.shuffled_kinds(&mapper, &map_output, reducer_class.is_none().then_some(&reduce_output))?;
        let step = |command: Option<String>, class: Option<String>, output| match class {
            _ if !reader.has_reducers => Ok(Step::Class(ReducerClass::Identity)),
            Some(class) => ReducerClass::new(&class, kinds, settings).map(Step::Class),
            None => Ok(Step::Command(Piped { command, input: reader.reduce_input()?, output })),
        };
        let combiner = match combiner.is_some() || settings.optional(&properties::COMBINER).is_some() {
            true => Some(step(
                combiner.clone(),
                reader.class(&combiner, &properties::COMBINER, ""),
                reader.combine_output(&map_output, &reduce_output),
            )?),
            false => None,
        };
        let (sorting, reducer) = (reader.sorting(kinds[0])?, step(reducer, reducer_class, reduce_output)?);
        let partitioning =
            Partitioning { rule: reader.partition_rule()?, sorting: sorting.clone(), key_kind: kinds[0] };
        let recipe =
            Self { dialect, input, mapper, combiner, reducer, output: reader.output()?, kinds, sorting, partitioning };
        if reader.has_reducers {
            recipe.check_kinds()?;
        } else if dialect == Dialect::Native && reader.asks_for_reducers(commands) {
            let problem =
                "with 0 reducers, nothing is sorted or partitioned, and --reduce and --combine would never run";
            return Err(Error::Invalid(problem.into()));
        }
        Ok(recipe)
    }

    /// Refuses records that are not what the shuffle is set up for, as Hadoop's `MapOutputBuffer.collect` does.
    pub fn check_emitted(&self, emitted: Kinds) -> Result<()> {
        let mut sides =
            [properties::MAP_KEY_CLASS, properties::MAP_VALUE_CLASS].into_iter().zip(emitted).zip(self.kinds);
        sides.find(|((_, emitted), expected)| emitted != expected).map_or(Ok(()), |((property, emitted), expected)| {
            let (name, emitted, expected) = (property.name(), emitted.class(), expected.class());
            Err(Error::Invalid(format!(
                "Type mismatch: the mapper emits {emitted}, not {expected}; set {name}={emitted}"
            )))
        })
    }

    fn check_kinds(&self) -> Result<()> {
        let combined = self.combiner.as_ref().map(|combiner| match combiner {
            Step::Command(piped) => piped.output.kinds(),
            Step::Class(class) => class.kinds(self.kinds),
        });
        if combined.is_some_and(|combined| combined != self.kinds) {
            return Err(Error::Invalid("the combiner does not emit the same types as the mapper".into()));
        }
        let Step::Class(class) = &self.mapper else { return Ok(()) };
        class.kinds(self.input.kinds()).map_or(Ok(()), |emitted| self.check_emitted(emitted))
    }
}

/// Reads settings for one dialect.
struct Reader<'a> {
    settings: &'a Settings,
    dialect: Dialect,
    has_reducers: bool,
}

impl Reader<'_> {
    /// The value of a property that only `streaming` heeds.
    fn hadoop(&self, property: &Property<String>) -> Option<String> {
        self.settings.optional(property).filter(|_| self.dialect == Dialect::Hadoop)
    }

    fn asks_for_reducers(&self, commands: &Commands) -> bool {
        let orders = [properties::SORT_BY, properties::PARTITION_BY].map(|it| self.settings.optional(&it));
        orders.iter().chain([&commands.reducer, &commands.combiner]).any(Option::is_some)
            || self.settings.get(&properties::TOTAL_ORDER)
    }

    /// The class that takes a command's place, if one does.
    fn class(&self, command: &Option<String>, property: &Property<String>, default: &str) -> Option<String> {
        match command {
            _ if self.dialect == Dialect::Native => None,
            Some(command) => class_in(command).map(|_| command.clone()),
            None => Some(self.hadoop(property).unwrap_or(format!("org.apache.hadoop.{default}"))),
        }
    }

    fn keys(&self, separator: &Property<String>, fields: &Property<u32>) -> Result<Box<KeySplitter>> {
        KeySplitter::new(&self.settings.get(separator), self.settings.get(fields), self.dialect).map(Box::new)
    }

    fn decoder(
        &self,
        protocol: &Property<String>,
        separator: &Property<String>,
        fields: &Property<u32>,
    ) -> Result<Decoder> {
        let ends = if self.dialect == Dialect::Hadoop { LineEnds::Any } else { LineEnds::Lf };
        Decoder::of_protocol(self.hadoop(protocol), Decoder::Lines(self.keys(separator, fields)?, ends))
    }

    fn map_input(&self, format: InputFormat) -> Result<Encoder> {
        let text = match self.settings.optional(&properties::IGNORE_KEY).unwrap_or(format == InputFormat::Text) {
            true => Encoder::Values,
            false => Encoder::Lines(self.settings.get(&properties::MAP_INPUT_SEPARATOR)),
        };
        Encoder::of_protocol(self.hadoop(&properties::MAP_INPUT), text)
    }

    /// `run` has left the separator in the value.
    fn reduce_input(&self) -> Result<Encoder> {
        let text = Encoder::Lines(self.hadoop(&properties::REDUCE_INPUT_SEPARATOR).unwrap_or_default());
        Encoder::of_protocol(self.hadoop(&properties::REDUCE_INPUT), text)
    }

    /// Hadoop's `PipeCombiner` is a reducer. But where its lines look like the mapper's, the key must stay whole for a
    /// record to stay in its partition.
    fn combine_output(&self, map_output: &Decoder, reduce_output: &Decoder) -> Decoder {
        let separators =
            [properties::MAP_OUTPUT_SEPARATOR, properties::REDUCE_OUTPUT_SEPARATOR].map(|it| self.hadoop(&it));
        let look_alike = separators[0] == separators[1] && map_output.kinds() == reduce_output.kinds();
        if look_alike { map_output } else { reduce_output }.clone()
    }

    /// `piped_output` is that of a reducing command, if there is one.
    fn shuffled_kinds(
        &self,
        mapper: &Step<MapperClass>,
        map_output: &Decoder,
        piped_output: Option<&Decoder>,
    ) -> Result<Kinds> {
        if matches!(mapper, Step::Command(_)) || self.hadoop(&properties::MAP_OUTPUT).is_some() || !self.has_reducers {
            return Ok(map_output.kinds());
        }
        let kind = |side: usize, of_map, of_job, default| match (self.hadoop(of_map), piped_output) {
            (None, Some(output)) => Ok(output.kinds()[side]),
            (class, _) => class.or(self.hadoop(of_job)).map_or(Ok(default), |class| Kind::of_class(&class)),
        };
        let key = kind(0, &properties::MAP_KEY_CLASS, &properties::KEY_CLASS, Kind::Long)?;
        Ok([key, kind(1, &properties::MAP_VALUE_CLASS, &properties::VALUE_CLASS, Kind::Text)?])
    }

    fn key_fields(&self, options: &str) -> Result<Box<KeySpecs>> {
        KeySpecs::parse(options, &self.settings.get(&properties::KEY_FIELD_SEPARATOR), 0, Dialect::Hadoop).map(Box::new)
    }

    fn line_fields(&self, property: &Property<String>) -> Result<Option<Box<KeySpecs>>> {
        let (separator, fields) =
            (self.settings.get(&properties::MAP_OUTPUT_SEPARATOR), self.settings.get(&properties::MAP_KEY_FIELDS));
        let option = self.settings.optional(property).filter(|_| self.dialect == Dialect::Native);
        option
            .map(|option| KeySpecs::parse(&option, &separator, fields as usize, Dialect::Native).map(Box::new))
            .transpose()
    }

    fn sorting(&self, key: Kind) -> Result<Sorting> {
        let class = self.settings.optional(&properties::COMPARATOR).filter(|_| self.has_reducers);
        Ok(Sorting(
            match (self.line_fields(&properties::SORT_BY)?, class.as_deref().map(|it| (it, class_in(it.trim())))) {
                (Some(specs), _) => Order::LineFields(specs),
                (None, None | Some((_, Some("Text$Comparator" | "BytesWritable$Comparator")))) => Order::Bytes,
                (None, Some((_, Some("KeyFieldBasedComparator")))) if key == Kind::Text => Order::KeyFields(
                    self.key_fields(&self.settings.optional(&properties::COMPARATOR_OPTIONS).unwrap_or_default())?,
                ),
                (None, Some((class, Some("KeyFieldBasedComparator")))) => {
                    return Err(Error::Invalid(format!("{class} compares only text, not {}", key.class())));
                }
                (None, Some((class, _))) => return Err(missing(class)),
            },
        ))
    }

    fn partition_rule(&self) -> Result<Rule> {
        let (settings, class) = (self.settings, self.settings.optional(&properties::PARTITIONER));
        Ok(match (self.line_fields(&properties::PARTITION_BY)?, class.as_deref().map(|it| (it, class_in(it.trim())))) {
            _ if settings.get(&properties::TOTAL_ORDER) => Rule::SampledRanges,
            (Some(specs), _) => Rule::LineFields(specs),
            (None, None | Some((_, Some("HashPartitioner")))) => {
                Rule::Hash(self.keys(&properties::MAP_OUTPUT_SEPARATOR, &properties::MAP_KEY_FIELDS)?)
            }
            (None, Some((class, _))) if self.line_fields(&properties::SORT_BY)?.is_some() => {
                return Err(Error::Invalid(format!("{class} cannot be used with --sort-by; use --partition-by")));
            }
            (None, Some((_, Some("KeyFieldBasedPartitioner")))) => {
                let leading = |count| if count == 0 { String::new() } else { format!("-k1,{count}") };
                let options = settings.optional(&properties::PARTITION_FIELDS).map(leading);
                Rule::KeyFields(
                    self.key_fields(
                        &options.or(settings.optional(&properties::PARTITION_OPTIONS)).unwrap_or_default(),
                    )?,
                )
            }
            (None, Some((_, Some("BinaryPartitioner")))) => {
                Rule::Binary([properties::PARTITION_LEFT, properties::PARTITION_RIGHT].map(|it| settings.get(&it)))
            }
            (None, Some((_, Some("TotalOrderPartitioner")))) => Rule::GivenRanges,
            (None, Some((class, _))) => return Err(missing(class)),
        })
    }

    fn output(&self) -> Result<OutputFormat> {
        let class = self.settings.optional(&properties::OUTPUT_FORMAT).unwrap_or("TextOutputFormat".into());
        match (java::simple_name(&class).filter(|_| !class.contains(".mapreduce.")), self.dialect) {
            (Some("TextOutputFormat"), Dialect::Native) => Ok(OutputFormat::Verbatim),
            (Some("TextOutputFormat"), _) => {
                Ok(OutputFormat::Text(Encoder::Part(self.settings.get(&properties::OUTPUT_SEPARATOR))))
            }
            (Some("SequenceFileOutputFormat"), Dialect::Hadoop) => {
                SequenceWriter::compression(self.settings).map(|_| OutputFormat::Sequence)
            }
            (Some("NullOutputFormat"), Dialect::Hadoop) => Ok(OutputFormat::Null),
            _ => Err(Error::Invalid(format!("mapmill does not support the output format {class}"))),
        }
    }
}
