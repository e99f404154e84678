//! An order of fields, as keys that the engine can sort by their bytes.

use mapmill_engine::{Batch, BatchBuffer, Collect, Field, Merge, Produce};
use mapmill_formats::Kind;
use mapmill_job::{Error, Result};

use crate::key_spec::{KeySpec, KeySpecs};

/// How records are changed for the shuffle, and changed back.
#[derive(Clone, Default)]
pub struct Sorting(pub(crate) Order);

#[derive(Clone, Default)]
pub(crate) enum Order {
    /// Records stay as they are.
    #[default]
    Bytes,
    /// Hadoop's `KeyFieldBasedComparator`. The key is its normal form, itself and the size of that form. So keys that
    /// tie go by their bytes, and each key's records stay together.
    KeyFields(Box<KeySpecs>),
    /// `--sort-by`. The key is the normal form of the line, and the value is the line. So ties stay in input order.
    LineFields(Box<KeySpecs>),
}

impl Sorting {
    /// Runs `produce`, and passes its records on as they are to be sorted.
    pub fn encode(&self, produce: Produce<'_>, next: &mut dyn Collect) -> Result<()> {
        let (Order::KeyFields(specs) | Order::LineFields(specs)) = &self.0 else { return produce(next) };
        let (mut buffer, mut line) = (BatchBuffer::default(), Vec::new());
        produce(&mut |batch: Batch<'_>| {
            for (key, value) in batch.records() {
                if let Order::KeyFields(_) = self.0 {
                    let write_key = |out: &mut Vec<u8>| {
                        let start = out.len();
                        specs.normalise(&key, out);
                        let normal_bytes = (out.len() - start) as u32;
                        key.append_to(out);
                        out.extend_from_slice(&normal_bytes.to_be_bytes());
                    };
                    push(&mut buffer, write_key, value);
                } else {
                    line.clear();
                    [key, value].iter().for_each(|field| field.append_to(&mut line));
                    push(&mut buffer, |out| specs.normalise(&line, out), line[..].into());
                }
                buffer.flush_if_full(next)?;
            }
            Ok(())
        })?;
        buffer.flush(next)
    }

    /// Gives, for an encoded record, a boundary that divides no reducer's group. With `--sort-by`, a group is taken to
    /// be the lines that tie in the first `-k`, and in any that follow it inside the first `key_fields` fields.
    pub fn group_starts(&self, key_fields: usize) -> impl Fn(&[u8], &[u8]) -> Vec<u8> {
        let is_in_key = move |spec: &&KeySpec| (1..=key_fields).contains(&spec.end.0) && spec.end.1 == 0;
        let leading = match &self.0 {
            Order::LineFields(all) => {
                let mut specs: Vec<_> = all.specs.iter().take_while(is_in_key).copied().collect();
                if let (true, Some(&(mut first))) = (specs.is_empty(), all.specs.first()) {
                    if first.start.0 <= key_fields {
                        first.end = (key_fields, 0);
                    }
                    specs.push(first);
                }
                let mut leading = all.clone();
                leading.specs = specs;
                Some(leading)
            }
            _ => None,
        };
        move |key, line| {
            let Some(leading) = &leading else { return key.to_vec() };
            let mut start = Vec::new();
            leading.normalise(line, &mut start);
            // A `-k` that was cut short goes on where its end mark now is.
            start.truncate(start.iter().zip(key).take_while(|(ours, whole)| ours == whole).count());
            start
        }
    }

    /// A key as text. That of `--sort-by` is no text, so its line stands for it.
    pub fn show(&self, kind: Kind, key: &[u8], value: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        match self.0 {
            Order::LineFields(_) => text.extend_from_slice(value),
            _ => kind.write_text(&self.decode(key.into(), value.into()).0, &mut text),
        }
        text
    }

    /// The record that was encoded. For `--sort-by`, the whole line is its value.
    #[inline(always)]
    pub fn decode<'a>(&self, key: Field<'a>, value: Field<'a>) -> (Field<'a>, Field<'a>) {
        match self.0 {
            Order::Bytes => (key, value),
            Order::KeyFields(_) => {
                let (rest, normal_bytes) = key.bytes().split_last_chunk().expect("`encode` wrote it");
                (rest[u32::from_be_bytes(*normal_bytes) as usize..].into(), value)
            }
            Order::LineFields(_) => (key.bytes()[..0].into(), value),
        }
    }
}

fn push(buffer: &mut BatchBuffer, write_key: impl FnOnce(&mut Vec<u8>), value: Field<'_>) {
    let write_key = |out: &mut Vec<u8>| {
        write_key(out);
        Ok::<_, Error>(())
    };
    let _ = buffer.push(write_key, |out| {
        value.append_to(out);
        Ok(())
    });
}

/// A merge, with its records as they were before the shuffle.
pub struct Sorted<'a>(pub &'a mut Merge, pub &'a Sorting);

impl Sorted<'_> {
    /// Gives each record to `take`, with whether it is the first of its key. Returns the number of keys.
    #[inline(always)]
    pub fn for_each(self, mut take: impl FnMut(Field<'_>, Field<'_>, bool) -> Result<()>) -> Result<u64> {
        let (Self(merge, sorting), mut keys) = (self, 0);
        while !merge.is_done() {
            let ((key, value), is_first) = (sorting.decode(merge.key(), merge.value()), !merge.repeats_key());
            keys += u64::from(is_first);
            take(key, value, is_first)?;
            merge.advance()?;
        }
        Ok(keys)
    }
}
