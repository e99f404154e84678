//! A look inside each text file at submission, which also finds the unreadable ones before any task starts.

use std::io::{self, BufRead, BufReader};
use std::panic::resume_unwind;
use std::thread;

use mapmill_job::{Compression, Dialect, Error, IoContext, LineEnds, Result};
use mapmill_storage::{Block, FileSystem};

use crate::InputFile;
use crate::decode;
use crate::text::{Ranges, tail_checksum};

pub(crate) struct TextLayout {
    pub is_splittable: bool,
    pub compression: Compression,
    pub line_ends: LineEnds,
    pub tail_checksum: u32,
    pub blocks: Vec<Block>,
}

/// Looks at each file, in order. On HDFS most of the time goes to waiting for answers, so it looks at several at once.
pub(crate) fn inspect_all(files: &dyn FileSystem, inputs: &[InputFile], dialect: Dialect) -> Result<Vec<TextLayout>> {
    const THREADS: usize = 8;
    let inspect_each =
        |inputs: &[InputFile]| inputs.iter().map(|it| inspect(files, it, dialect)).collect::<Result<Vec<_>>>();
    if inputs.len() < 2 || inputs.iter().all(|input| input.block_size.is_none()) {
        return inspect_each(inputs);
    }
    thread::scope(|scope| {
        let shares = inputs.chunks(inputs.len().div_ceil(THREADS));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || inspect_each(share))).collect();
        let shares = threads.into_iter().map(|thread| thread.join().unwrap_or_else(|it| resume_unwind(it)));
        Ok(shares.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

fn inspect(files: &dyn FileSystem, input: &InputFile, dialect: Dialect) -> Result<TextLayout> {
    let reading = || format!("read {}", input.name());
    let refuse = |why: String| Err(Error::Input(format!("{} {why}", input.name())));
    let file = files.open(&input.path).cannot(reading)?;
    let mut head = [0; 16];
    let head = file.read_at(&mut head, 0).map(|count| &head[..count]).cannot(reading)?;

    let packing = match decode::packing_by_name(&input.path) {
        Ok(Compression::None) if dialect == Dialect::Native => decode::packing_by_content(head),
        by_name => by_name,
    };
    let compression = match packing {
        Err(format) => {
            return refuse(format!("is compressed with {format}, which mapmill cannot read: unpack it first"));
        }
        Ok(Compression::Gzip) if head.is_empty() => return refuse("is cut off: no gzip file is empty".into()),
        Ok(compression) => compression,
    };
    let is_splittable = compression == Compression::None && !decode::is_utf16(head);
    let tail_checksum = tail_checksum(&*file, input.version.bytes).cannot(reading)?;
    let whole = Ranges::new(file, input.version, tail_checksum, 0..0, 0..input.version.bytes);
    let is_cr_data = dialect == Dialect::Native && !head.is_empty() && has_lf(whole, compression).cannot(reading)?;
    Ok(TextLayout {
        is_splittable,
        compression,
        tail_checksum,
        blocks: files.blocks(&input.path).cannot(reading)?,
        line_ends: if is_cr_data { LineEnds::LfOrCrLf } else { LineEnds::Any },
    })
}

fn has_lf(file: Ranges, compression: Compression) -> io::Result<bool> {
    let mut text = BufReader::new(decode::open_text(file, compression)?);
    loop {
        match text.fill_buf()? {
            [] => return Ok(false),
            bytes if memchr::memchr(b'\n', bytes).is_some() => return Ok(true),
            bytes => {
                let count = bytes.len();
                text.consume(count);
            }
        }
    }
}
