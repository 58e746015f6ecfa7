//! Screens each parsed row for wild values, before any optimiser or scorer sees it.
//!
//! A sentinel becomes a missing value and the feature `column=sentinel`. A row of totals, and a
//! row whose label is a sentinel, are left out of labelled data. What is a sentinel depends only on
//! the schema, so training and prediction agree.

use std::sync::{Mutex, PoisonError};

use super::numbers::MAX_VALUE;
use super::rows::{DIRECT, Finding, NamePart, Rows};
use super::schema::{Role, Schema, Screen};
use super::sentinels::spell;
use super::total_rows::{LargeRow, Summand, is_total_word};
use crate::model::error::{Error, quoted};

/// No more sentinels than this get a warning.
const MAX_REPORTED: usize = 10;

/// A positive label is a sentinel only from this many times its fence on, since its row is lost.
const FAR_LABEL: f64 = 30.0;

/// The bounds within which a row needs no closer look.
pub(crate) struct Screener {
    /// These apply to the dense values, less their origins.
    lows: Vec<f32>,
    highs: Vec<f32>,
    label: [f64; 2],
    /// The sentinels that have had their warning.
    reported: Mutex<Vec<Finding>>,
}

impl Screener {
    pub fn new(schema: &Schema) -> Self {
        // The label comes after the dense features.
        let width = schema.width();
        let mut bounds = vec![[f64::MIN, f64::MAX]; width + 1];
        if let Some(screen) = &schema.screen {
            for (bounds, fence) in bounds.iter_mut().zip(screen.fences.iter().chain(&screen.label))
            {
                *bounds = fence.clear_range();
            }
            for summand in &screen.totals.summands {
                let [low, high] = &mut bounds[summand.feature.unwrap_or(width)];
                // Only a table can have a word that marks a total of moderate size.
                let limit = if schema.is_table() {
                    summand.large()
                } else {
                    screen.totals.least_unmarked(summand)
                };
                (*low, *high) = (low.max(-limit), high.min(limit));
            }
        }
        let side = |side: usize| {
            let held = bounds.iter().zip(&schema.origins).map(|(own, origin)| own[side] - origin);
            held.map(|bound| bound.clamp(-MAX_VALUE, MAX_VALUE) as f32).collect()
        };
        Self { lows: side(0), highs: side(1), label: bounds[width], reported: Mutex::default() }
    }

    /// Whether all these dense values are present and ordinary.
    #[inline(always)]
    pub fn are_ordinary(&self, values: &[f32]) -> bool {
        let (lows, highs, mut all) =
            (&self.lows[..values.len()], &self.highs[..values.len()], true);
        for at in 0..values.len() {
            all &= (values[at] >= lows[at]) & (values[at] <= highs[at]);
        }
        all
    }

    /// Whether the label of the row being written needs a closer look.
    #[inline(always)]
    pub fn has_wild_label(&self, rows: &Rows) -> bool {
        rows.label_number < self.label[0] || rows.label_number > self.label[1]
    }

    /// Whether a finding is worth a warning. A sentinel gets one only where it first occurs.
    pub fn is_news(&self, finding: Finding) -> bool {
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = reported.len() < MAX_REPORTED && !reported.contains(&finding);
        reported.extend((is_new && finding != Finding::Totals).then_some(finding));
        is_new || finding == Finding::Totals
    }
}

impl Screen {
    /// Screens the labelled row being written, and returns any reason to leave it out. A large row
    /// is noted, for [`Rows::leave_out_totals`].
    pub(crate) fn check_labelled(
        &self,
        schema: &Schema,
        rows: &mut Rows,
        rows_before: impl FnOnce() -> u64,
    ) -> Option<Finding> {
        let value = |rows: &Rows, summand: &Summand| match summand.feature {
            Some(at) => f64::from(rows.row_dense()[at]) + schema.origins[at],
            None => rows.label_number,
        };
        let is_large = self.totals.excess(|own| value(rows, own)).is_some();
        if is_large && has_total_word(rows) {
            return Some(Finding::Totals);
        }
        let could_be_sums =
            is_large && self.totals.could_be_sums(|own| value(rows, own), rows_before);
        let code = self.label.as_ref().and_then(|fence| fence.sentinel(rows.label_number, 0.0));
        // A label of 0 or −1 is too often meant as it stands, and so is a price such as 999.
        let far = self.label.as_ref().map_or(0.0, |fence| FAR_LABEL * f64::from(fence.high.abs()));
        if let Some(code) = code.filter(|&code| code < -1.0 || code > far) {
            return Some(Finding::Label(code));
        }
        self.replace_sentinels(schema, rows);
        // A sentinel does not make its row large.
        if is_large && let Some(excess) = self.totals.excess(|own| value(rows, own)) {
            rows.large.push(LargeRow { index: rows.len(), excess, could_be_sums });
        }
        None
    }

    /// Replaces each sentinel of the row being written with a missing value and an indicator.
    pub(crate) fn replace_sentinels(&self, schema: &Schema, rows: &mut Rows) {
        for (at, (fence, &origin)) in self.fences.iter().zip(&schema.origins).enumerate() {
            let value = &mut rows.dense_mut()[at];
            if let Some(code) = fence.sentinel(f64::from(*value) + origin, origin) {
                *value = f32::NAN;
                let name = format!("{}={}", schema.dense_name(at), spell(code));
                rows.add_named(&[NamePart::of(name.as_bytes())], 1.0);
                let finding = Finding::Sentinel(at, code);
                if rows.findings.len() < MAX_REPORTED
                    && rows.findings.iter().all(|known| known.1 != finding)
                {
                    rows.findings.push((rows.head.at, finding));
                }
            }
        }
    }
}

/// Whether the row being written has a category or a label such as `Total`.
fn has_total_word(rows: &Rows) -> bool {
    let features = rows.features[rows.head.features.start..].iter();
    let names = features.filter_map(|own| Some(rows.name(own.row.checked_sub(DIRECT)? as usize)));
    let mut cells = names.filter_map(|name| name.rsplit(|&byte| byte == b'=').next());
    cells.any(is_total_word) || is_total_word(rows.row_label().as_bytes())
}

impl Finding {
    /// The warning that tells the user what was done.
    pub(crate) fn warning(self, schema: &Schema) -> Error {
        let remedy = |what| format!("if it is {what}, train with --screening off");
        match self {
            Self::Totals => {
                Error::data("this row seems to hold the totals of the others, so it is skipped")
                    .remedy(remedy("an ordinary row"))
            }
            Self::Label(code) => {
                let column = schema.columns.iter().find(|column| column.role == Role::Label);
                let place = column.map(|own| format!(" in column {}", quoted(&own.name)));
                Error::data(format!(
                    "the label {}{} is far from the others and looks like a code for a missing \
                     value, so every row that has it is skipped",
                    spell(code),
                    place.unwrap_or_default()
                ))
                .remedy(remedy("a real amount"))
            }
            Self::Sentinel(at, code) => Error::data(format!(
                "{} in column {} is far from the other values and looks like a code, so it is read \
                 as a missing value with a weight of its own",
                spell(code),
                quoted(&schema.dense_name(at))
            ))
            .remedy(remedy("a real amount")),
        }
    }
}
