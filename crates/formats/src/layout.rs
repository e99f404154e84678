//! A look inside each file at submission, which also finds the unreadable ones before any task starts.

use std::io::{self, BufRead, BufReader, Read};
use std::thread;

use mapmill_job::{Compression, Dialect, Error, IoContext, JobSpec, LineEnds, Result, overlap_on, properties};
use mapmill_storage::{Block, FileSystem};

use crate::text::{Ranges, tail_checksum};
use crate::window::Window;
use crate::{InputFile, InputFormat, codec, encoding, sequence_file};

pub(crate) struct Layout {
    pub is_splittable: bool,
    pub compression: Compression,
    pub line_ends: LineEnds,
    pub tail_checksum: u32,
    pub blocks: Vec<Block>,
}

/// Looks at each file, in order. It looks at several at once if there are many, or on HDFS, where each is a wait.
pub(crate) fn inspect_all(
    files: &dyn FileSystem,
    inputs: &[InputFile],
    spec: &JobSpec,
    format: InputFormat,
) -> Result<Vec<Layout>> {
    const ON_HDFS: usize = 8;
    const FILES_PER_THREAD: usize = 200;
    let threads = match inputs.len() / FILES_PER_THREAD {
        _ if inputs.iter().any(|input| input.block_size.is_some()) => ON_HDFS.min(inputs.len()),
        ..2 => 1,
        worthwhile => thread::available_parallelism().map_or(1, |cores| worthwhile.min(cores.get())),
    };
    overlap_on(threads, inputs, |input| inspect(files, input, spec, format))
}

fn inspect(files: &dyn FileSystem, input: &InputFile, spec: &JobSpec, format: InputFormat) -> Result<Layout> {
    let (reading, is_native) = (|| format!("read {}", input.name()), spec.dialect() == Dialect::Native);
    let refuse = |why: &str| Err(Error::Input(format!("{} {why}", input.name())));
    let (file, mut head) = (files.open(&input.path).cannot(reading)?, [0; 16]);
    let head = file.read_at(&mut head, 0).map(|count| &head[..count]).cannot(reading)?;
    let (tail_checksum, blocks) =
        (tail_checksum(&*file, input.version.bytes).cannot(reading)?, files.blocks(&input.path).cannot(reading)?);
    let plain =
        Layout { is_splittable: true, compression: Compression::None, line_ends: LineEnds::Any, tail_checksum, blocks };
    let whole = Ranges::new(file, input.version, tail_checksum, 0..0, 0..input.version.bytes);

    let is_sequence = sequence_file::is_start(head);
    if format.is_sequence() || (is_sequence && format == InputFormat::Auto) {
        let header = sequence_file::Header::read(&mut Window::new(Box::new(whole), 0)).cannot(reading)?;
        return (format != InputFormat::SequenceAsBinary)
            .then(|| header.kinds())
            .transpose()
            .cannot(reading)
            .map(|_| plain);
    }
    let (skips_damage, is_text) = (spec.settings.get(&properties::SKIP_DAMAGED), format != InputFormat::FixedLength);
    let by_content = is_native && is_text;
    let compression =
        match if by_content { codec::recognise(&input.path, head) } else { Ok(codec::by_name(&input.path)) } {
            _ if is_sequence && by_content => {
                return refuse(&format!("is a SequenceFile, not text; see {}", properties::INPUT_FORMAT.name()));
            }
            Err(name) => {
                return refuse(&format!("is compressed with {name}, which mapmill cannot read: unpack it first"));
            }
            Ok(Compression::Gzip) if head.is_empty() && !skips_damage => {
                return refuse("is cut off: no gzip file is empty");
            }
            Ok(compression) => compression,
        };
    // Only text that is cut at line ends can be found again from the middle of a bzip2 file.
    let has_blocks = compression == Compression::Bzip2
        && !matches!(format, InputFormat::FixedLength | InputFormat::Xml | InputFormat::NLine)
        && format.delimiter(&spec.settings).is_none()
        && !(skips_damage || spec.header == mapmill_job::Header::Present);
    let (is_utf16, has_lf) = match (has_blocks || by_content) && !head.is_empty() {
        true => match peek(whole, compression, is_native) {
            Err(error)
                if skips_damage && compression != Compression::None && error.kind() != io::ErrorKind::Unsupported =>
            {
                (false, true)
            }
            other => other.cannot(reading)?,
        },
        false => (is_text && encoding::is_utf16(head), false),
    };
    // A split that started inside CDATA would take text there for a record.
    let heeds_cdata = format == InputFormat::Xml && spec.settings.get(&mapmill_job::properties::XML_PATTERNS);
    let is_splittable = (compression == Compression::None || has_blocks) && !is_utf16 && !heeds_cdata;
    Ok(Layout {
        is_splittable,
        compression,
        line_ends: if has_lf { LineEnds::LfOrCrLf } else { LineEnds::Any },
        ..plain
    })
}

/// Whether a file is UTF-16, and for `run`, whether it has an LF. It also refuses what would reach `run` still packed.
fn peek(file: Ranges, compression: Compression, is_native: bool) -> io::Result<(bool, bool)> {
    const TAR_MAGIC_AT: usize = 257;
    let (mut plain, mut head) = (codec::decompress(file, compression)?, Vec::new());
    plain.by_ref().take(TAR_MAGIC_AT as u64 + 8).read_to_end(&mut head)?;
    if is_native && matches!(head.get(TAR_MAGIC_AT..), Some(b"ustar\x0000" | b"ustar  \0")) {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "it is a tar archive: unpack it first"));
    }
    if is_native && codec::recognise("".as_ref(), &head) != Ok(Compression::None) {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "it is compressed twice: unpack it first"));
    }
    let is_utf16 = encoding::is_utf16(&head);
    let mut text = BufReader::new(encoding::to_utf8(Box::new(io::Cursor::new(head).chain(plain)))?.0);
    loop {
        match text.fill_buf()? {
            bytes if bytes.is_empty() || !is_native => return Ok((is_utf16, false)),
            bytes if memchr::memchr(b'\n', bytes).is_some() => return Ok((is_utf16, true)),
            bytes => {
                let count = bytes.len();
                text.consume(count);
            }
        }
    }
}
