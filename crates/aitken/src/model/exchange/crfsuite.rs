//! CRFsuite's binary model. Numbers are little-endian, and all but the weights have 32 bits.
//!
//! ```text
//! "lCRF", size, "FOMC", version, 0, labels, attributes, the offsets of the five chunks
//! "FEAT", size, count, features: (0 for a state's or 1 for a transition, source, label, f64)
//! the labels, and then the attributes, as tables of strings
//! "LFRF", size, count, for each label the offset of a list of the transitions from it
//! "AFRF", size, count, for each attribute the offset of a list of its features
//! ```

use super::ExportFormat;
use super::cqdb::{self, put, words};
use crate::model::error::{Error, Result, damaged, quoted};

pub(crate) const MAGIC: &[u8] = b"lCRF";
const TYPE: &[u8] = b"FOMC";
const VERSION: usize = 100;
const HEADER_BYTES: usize = 48;
const FEATURE_BYTES: usize = 20;

/// A larger weight could overflow the scores, which have 32 bits.
const MAX_WEIGHT: f64 = 1e20;

/// One weight of a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weight {
    /// The attribute or, for a transition, the previous label.
    pub source: usize,
    /// The label that the weight scores.
    pub label: usize,
    /// The amount added to a path's score.
    pub value: f64,
}

/// The contents of a CRFsuite model file.
#[derive(Debug, Default, PartialEq)]
pub struct Contents<'a> {
    /// The labels, by number.
    pub labels: Vec<&'a str>,
    /// The attributes, by number. CRFsuite takes any bytes but NUL.
    pub attributes: Vec<&'a [u8]>,
    /// The weights of attributes, in the order of their sources.
    pub states: Vec<Weight>,
    /// The weights of transitions, in the order of their sources.
    pub transitions: Vec<Weight>,
}

/// What follows the name and size of the chunk at `at`: its count, and the rest.
fn chunk<'a>(bytes: &'a [u8], at: usize, name: &[u8]) -> Option<(usize, &'a [u8])> {
    let [size, count] = words(bytes.get(at..)?.strip_prefix(name)?, 0)?;
    Some((count, bytes[at..].get(12..size)?))
}

/// The weights that a chunk of references lists, if each is of this type and listed under its source.
fn listed(
    bytes: &[u8],
    (at, name): (usize, &[u8]),
    features: &[[u8; FEATURE_BYTES]],
    [kind, sources, labels]: [usize; 3],
) -> Option<Vec<Weight>> {
    let (offsets, mut weights) = (chunk(bytes, at, name)?.1, Vec::new());
    let mut taken = vec![false; features.len()];
    for source in 0..sources {
        let list = bytes.get(words::<1>(offsets, 4 * source)?[0]..)?;
        for index in 1..=words::<1>(list, 0)?[0] {
            let [number] = words(list, 4 * index)?;
            let feature = features.get(number)?;
            let [own_kind, own_source, label] = words(feature, 0)?;
            let value = f64::from_le_bytes(*feature.last_chunk()?);
            let sound = [own_kind, own_source] == [kind, source]
                && label < labels
                && value.abs() <= MAX_WEIGHT
                && !std::mem::replace(&mut taken[number], true);
            weights.push(sound.then_some(Weight { source, label, value })?);
        }
    }
    Some(weights)
}

impl<'a> Contents<'a> {
    /// Reads a file. It has no checksum, so its redundant fields are checked against each other.
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let cut = || damaged("this CRFsuite file is cut short");
        let [_, size, _, version, _, labels, attributes, offsets @ ..] =
            words::<12>(bytes, 0).ok_or_else(cut)?;
        if !bytes.starts_with(MAGIC) || &bytes[8..12] != TYPE || version != VERSION {
            return Err(damaged("this is not the header of CRFsuite's first-order model"));
        }
        let bytes = bytes.get(..size).ok_or_else(cut)?;
        let [features_at, labels_at, attributes_at, transitions_at, states_at] = offsets;
        let malformed = |part| damaged(&format!("the {part} of this CRFsuite file are malformed"));
        let strings = |at, count, part| {
            bytes.get(at..).and_then(|rest| cqdb::read(rest, count)).ok_or_else(|| malformed(part))
        };
        let names = strings(labels_at, labels, "labels")?.into_iter().map(|label| {
            str::from_utf8(label).map_err(|_| {
                let label = quoted(&String::from_utf8_lossy(label));
                Error::data(format!("the label {label} of this CRFsuite model is not UTF-8"))
                    .remedy("convert the data to UTF-8, and train again")
            })
        });
        let names = names.collect::<Result<_>>()?;
        let weights = chunk(bytes, features_at, b"FEAT").and_then(|(count, rest)| {
            let features = rest.as_chunks().0.get(..count)?;
            let states = listed(bytes, (states_at, b"AFRF"), features, [0, attributes, labels])?;
            let steps = listed(bytes, (transitions_at, b"LFRF"), features, [1, labels, labels])?;
            (states.len() + steps.len() == count).then_some((states, steps))
        });
        let (states, transitions) = weights.ok_or_else(|| malformed("weights"))?;
        let attributes = strings(attributes_at, attributes, "attributes")?;
        Ok(Self { labels: names, attributes, states, transitions })
    }

    /// Numbers the labels in the order of their keys.
    pub fn sort_labels<K: Ord>(&mut self, key: impl Fn(&str) -> K) {
        let mut order: Vec<usize> = (0..self.labels.len()).collect();
        order.sort_by_cached_key(|&label| key(self.labels[label]));
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &label)| places[label] = place);
        self.labels = order.iter().map(|&label| self.labels[label]).collect();
        self.transitions.iter_mut().for_each(|weight| weight.source = places[weight.source]);
        for weights in [&mut self.states, &mut self.transitions] {
            weights.iter_mut().for_each(|weight| weight.label = places[weight.label]);
            weights.sort_by_key(|weight| (weight.source, weight.label));
        }
    }

    /// The bytes of the file.
    pub fn write(&self) -> Result<Vec<u8>> {
        let Self { attributes, states, transitions, .. } = self;
        let labels: Vec<_> = self.labels.iter().map(|label| label.as_bytes()).collect();
        if let Some(name) = labels.iter().chain(attributes).find(|name| name.contains(&0)) {
            let name = quoted(&String::from_utf8_lossy(name));
            return Err(ExportFormat::Crfsuite
                .cannot_hold(format!("the NUL character in {name}"))
                .remedy("take it out of the data, and train again"));
        }
        let (mut out, count) = (vec![0; HEADER_BYTES], states.len() + transitions.len());
        let mut offsets = vec![out.len()];
        out.extend(b"FEAT");
        put(&mut out, [12 + FEATURE_BYTES * count, count]);
        for (kind, weights) in [states, transitions].into_iter().enumerate() {
            for weight in weights {
                put(&mut out, [kind, weight.source, weight.label]);
                out.extend(weight.value.to_le_bytes());
            }
        }
        for strings in [&labels, attributes] {
            offsets.push(out.len());
            out.extend(cqdb::write(strings));
        }
        out.resize(out.len().next_multiple_of(4), 0);
        offsets.push(out.len());
        // CRFsuite reserves two unused slots, for a start label and an end label.
        refer(&mut out, b"LFRF", transitions, states.len(), [labels.len(), 2]);
        offsets.push(out.len());
        refer(&mut out, b"AFRF", states, 0, [attributes.len(), 0]);
        if u32::try_from(out.len()).is_err() {
            return Err(ExportFormat::Crfsuite
                .cannot_hold("a model of 4 GiB or more")
                .remedy("export it to compact first, or train with --l1"));
        }
        let mut head = MAGIC.to_vec();
        put(&mut head, [out.len()]);
        head.extend(TYPE);
        put(&mut head, [VERSION, 0, labels.len(), attributes.len()].into_iter().chain(offsets));
        out[..HEADER_BYTES].copy_from_slice(&head);
        Ok(out)
    }
}

/// Appends a chunk that lists each source's weights, which are numbered from `first`.
fn refer(
    out: &mut Vec<u8>,
    name: &[u8],
    weights: &[Weight],
    first: usize,
    [sources, spare]: [usize; 2],
) {
    let (head, mut lists, mut next) = (12 + 4 * (sources + spare), Vec::new(), 0);
    let start = out.len() + head;
    out.extend(name);
    put(out, [head + 4 * (sources + weights.len()), sources + spare]);
    for source in 0..sources {
        let count = weights[next..].iter().take_while(|weight| weight.source == source).count();
        put(out, [start + lists.len()]);
        put(&mut lists, [count].into_iter().chain(first + next..first + next + count));
        next += count;
    }
    put(out, std::iter::repeat_n(0, spare));
    out.extend(lists);
}
