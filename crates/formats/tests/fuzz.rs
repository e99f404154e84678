//! Damaged input makes no reader panic, go on for ever or ask for much memory. `ROUNDS` asks for more tries.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mapmill_formats::{InputFormat, Kind, typed_bytes};

use self::files::{CODECS, pack, read, sequence_file, spec};

#[path = "common/files.rs"]
mod files;

/// No sample is over a few kilobytes. This leaves room for the fixed buffers of the codecs.
const MOST_BYTES: usize = 32 << 20;

struct Watchful(AtomicUsize);

#[global_allocator]
static LARGEST: Watchful = Watchful(AtomicUsize::new(0));

#[expect(unsafe_code, reason = "an allocator can be nothing else")]
// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn mutate(sample: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    const EXTREMES: [&[u8]; 7] = [
        b"\x7f\xff\xff\xff",
        b"\xff\xff\xff\xff",
        b"\x80\0\0\0",
        b"\0\0\0\0",
        b"\x3f\0\0\0",
        b"\x8c\x3f\0\0\0",
        b"\x88",
    ];
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let until = |length: usize| (at + length).min(bytes.len());
        let (end, new) = match (random.u8(..8), EXTREMES[random.usize(..EXTREMES.len())]) {
            (0, _) => (bytes.len(), Vec::new()),
            (1, _) => (until(random.usize(..20)), Vec::new()),
            (2, _) => (at, sample[random.usize(..sample.len())..].to_vec()),
            (3..6, extreme) => (until(extreme.len()), extreme.to_vec()),
            _ => (until(1), vec![random.u8(..)]),
        };
        bytes.splice(at..end, new);
    }
    bytes
}

#[test]
fn damage_gives_records_or_an_error() {
    let text = "<r>a\t1</r>\r\n<r><![CDATA[é]]></r>\n\n".repeat(6);
    let words: Vec<_> = text.split('\n').map(String::from).collect();
    let marks = [("stream.recordreader.begin", "<r>"), ("stream.recordreader.end", "</r>")];
    let mut samples = vec![
        ("in".into(), text.clone().into_bytes(), InputFormat::Xml, spec(&marks)),
        (
            "in".into(),
            text.clone().into(),
            InputFormat::Xml,
            spec(&[marks[0], marks[1], ("stream.recordreader.slowmatch", "true")]),
        ),
        (
            "in".into(),
            text.clone().into(),
            InputFormat::FixedLength,
            spec(&[("fixedlengthinputformat.record.length", "7")]),
        ),
        ("in".into(), text.clone().into(), InputFormat::Text, spec(&[("textinputformat.record.delimiter", "\n\n")])),
        ("in".into(), text.clone().into(), InputFormat::NLine, spec(&[])),
        (
            "in".into(),
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
            InputFormat::KeyValue,
            spec(&[]),
        ),
    ];
    for codec in CODECS {
        samples.push((format!("in.{codec}"), pack(text.as_bytes(), codec), InputFormat::Text, spec(&[])));
        let stored = ["NONE", "RECORD", "BLOCK"].map(|unit| sequence_file(&words, codec, unit));
        samples.extend(stored.map(|bytes| ("in".into(), bytes, InputFormat::SequenceAsText, spec(&[]))));
    }
    let nested = b"\x08\0\0\0\x03\x07\0\0\0\x01a\x09\x03\0\0\0\x01\xff\x0a\0\0\0\x01\x02\x01\x06\0\0\0\0\0\0\0\0";
    let (mut refused, rounds) = (0, std::env::var("ROUNDS").map_or(6000, |rounds| rounds.parse().unwrap()));
    for seed in 0..rounds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (name, sample, format, spec) = &samples[random.usize(..samples.len())];
        let (bytes, size) = (mutate(sample, random), random.u64(50..2000));
        refused += u64::from(read(name, &bytes, *format, spec.clone(), size, 1).is_err());
        let value = mutate(nested, random);
        if let Ok(length) = typed_bytes::length(&value) {
            Kind::Typed.write_text(&value[..length], &mut Vec::new());
        }
        assert!(
            LARGEST.0.load(Relaxed) <= MOST_BYTES,
            "seed {seed}, {name} as {format:?}: {:?} bytes at once",
            LARGEST.0
        );
    }
    assert!((rounds / 4..rounds).contains(&refused));
}
