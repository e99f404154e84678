//! A child's standard error: counters and statuses for the reporter, and the rest for the user.

use mapmill_job::{Counters, Reporter};

use crate::StderrLog;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 10;
const TAIL_BYTES: usize = 8 << 10;
/// Enough for a Python traceback through a framework, at three lines for each frame.
const TAIL_LINES: usize = 50;

pub(crate) struct StderrReader<'a> {
    prefix: String,
    /// Without one, reports are dropped.
    reporter: Option<&'a Reporter>,
    log: &'a StderrLog,
    unfinished: Vec<u8>,
    tail: Vec<u8>,
}

impl<'a> StderrReader<'a> {
    pub fn new(prefix: String, reporter: Option<&'a Reporter>, log: &'a StderrLog) -> Self {
        Self { prefix, reporter, log, unfinished: Vec::new(), tail: Vec::new() }
    }

    /// Takes what was read. No bytes is the end of the stream.
    pub fn take(&mut self, bytes: &[u8]) {
        let mut text = std::mem::take(&mut self.unfinished);
        text.extend_from_slice(bytes);
        if !text.is_empty() && (bytes.is_empty() || text.len() > LONGEST_LINE && !bytes.contains(&b'\n')) {
            text.push(b'\n');
        }
        self.unfinished = text.split_off(memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1));

        let (mut counters, already_logged) = (Counters::default(), self.tail.len());
        // As for Hadoop's `LineReader`, a progress bar's lone CR ends a line too.
        for line in text.chunk_by(|&byte, &next| byte != b'\n' && (byte != b'\r' || next == b'\n')) {
            let report = line.strip_prefix(self.prefix.as_bytes()).map(String::from_utf8_lossy);
            if report.is_none_or(|report| self.report(&report, &mut counters).is_none()) {
                self.tail.extend_from_slice(line);
            }
        }
        if let Some(reporter) = self.reporter {
            reporter.count_all(&counters);
        }
        if self.tail.len() > already_logged {
            // A report has taken the LF.
            self.tail.extend(self.tail.ends_with(b"\r").then_some(b'\n'));
            (self.log)(&self.tail[already_logged..]);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        }
    }

    /// Follows Hadoop's `PipeMapRed.MRErrorThread`. A line that it cannot read is shown like any other.
    fn report(&self, report: &str, counters: &mut Counters) -> Option<()> {
        if let Some(status) = report.strip_prefix("status:") {
            self.reporter.inspect(|reporter| reporter.set_status(status.trim()));
            return Some(());
        }
        // Java's `split` drops empty fields at the end.
        let mut fields = report.strip_prefix("counter:")?.trim().trim_end_matches(',').splitn(3, ',');
        counters.add_user(fields.next()?, fields.next()?, fields.next()?.parse().ok()?);
        Some(())
    }

    /// The last lines that were not reports.
    pub fn tail(&self) -> String {
        let text = String::from_utf8_lossy(&self.tail);
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }
}
