//! A file of a task's output, through a codec.

use mapmill_formats::{Compressor, extension_of};
use mapmill_job::{Compression, IoContext, Result};
use mapmill_storage::{AttemptOutput, OutputFile};

/// Give it large pieces.
pub struct PartFile {
    file: OutputFile,
    compressor: Option<Compressor>,
}

fn compressing() -> String {
    "compress the output".into()
}

impl PartFile {
    /// The codec adds its extension to the name.
    pub(crate) fn create(output: &AttemptOutput, name: &str, codec: Compression) -> Result<Self> {
        if codec == Compression::None {
            return Ok(Self { file: output.create(name)?, compressor: None });
        }
        let compressor = Some(Compressor::new(codec).cannot(compressing)?);
        Ok(Self { file: output.create(&format!("{name}.{}", extension_of(codec)))?, compressor })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(compressor) = &mut self.compressor else { return self.file.write(bytes) };
        let ready = compressor.write(bytes).cannot(compressing)?;
        self.file.write(ready).map(|()| ready.clear())
    }

    /// Writes what the codec still holds.
    pub fn close(mut self) -> Result<()> {
        self.compressor.map_or(Ok(()), |compressor| self.file.write(&compressor.finish().cannot(compressing)?))
    }
}
