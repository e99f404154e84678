//! A file of a task's output, through a codec.

use mapmill_formats::{Compressor, extension_of};
use mapmill_job::{Compression, IoContext, Result};
use mapmill_storage::{AttemptOutput, OutputFile};

/// Give it large pieces.
pub struct PartFile {
    file: OutputFile,
    compressor: Option<Compressor>,
    packed: Vec<u8>,
}

fn compressing() -> String {
    "compress the output".into()
}

impl PartFile {
    /// The codec adds its extension to the name.
    pub(crate) fn create(
        output: &AttemptOutput,
        name: &str,
        codec: Compression,
        threads: Option<usize>,
    ) -> Result<Self> {
        let compressor = (codec != Compression::None).then(|| Compressor::new(codec, threads));
        let name = if compressor.is_some() { &format!("{name}.{}", extension_of(codec)) } else { name };
        Ok(Self { file: output.create(name)?, compressor, packed: Vec::new() })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(compressor) = &mut self.compressor else { return self.file.write(bytes) };
        compressor.write(bytes, &mut self.packed).cannot(compressing)?;
        self.file.write(&self.packed).map(|()| self.packed.clear())
    }

    /// Writes what the codec still holds.
    pub fn close(mut self) -> Result<()> {
        let Some(compressor) = self.compressor else { return Ok(()) };
        compressor.finish(&mut self.packed).cannot(compressing)?;
        self.file.write(&self.packed)
    }
}
