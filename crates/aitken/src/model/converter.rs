//! Turns blocks of examples in memory into the typed batches that a model takes.

use super::any::ModelRef;
use super::error::{Error, Result};
use super::records::block::Block;
use super::records::convert::RowConverter;
use super::records::examples::{CheckedSentence, Examples};
use super::records::images::Images;
use super::records::rows::Rows;
use super::records::total_rows::TotalsJudge;

/// Reusable buffers for conversion. They serve one model, and either labelled or unlabelled data.
#[derive(Default)]
pub(crate) struct Converter {
    row_converter: Option<RowConverter>,
    rows: Rows,
    totals: TotalsJudge,
    sentences: Vec<CheckedSentence>,
    images: Images,
}

impl Converter {
    /// Converts examples that are to be scored, and keeps every one.
    pub fn convert(
        &mut self,
        model: ModelRef,
        block: &Block,
        labelled: bool,
    ) -> Result<Examples<'_>> {
        self.fill(model, block, labelled, None)
    }

    /// Converts examples for a model that has taken `before` others, and leaves wild rows out.
    /// `warn` gets each warning with the index of its example.
    pub fn for_training(
        &mut self,
        model: ModelRef,
        block: &Block,
        before: u64,
        mut warn: impl FnMut(Error, usize),
    ) -> Result<Examples<'_>> {
        if !matches!(model, ModelRef::Linear(_)) {
            return self.convert(model, block, true);
        }
        self.fill(model, block, true, Some(before))?;
        self.rows.leave_out_totals(&mut self.totals);
        if let Some(RowConverter { syntax, .. }) = &self.row_converter {
            let news = self.rows.findings.iter().filter(|own| syntax.screener.is_news(own.1));
            news.for_each(|&(at, finding)| warn(finding.warning(&syntax.schema), at));
        }
        Ok(Examples::Rows(&self.rows))
    }

    /// `learned` is the number of examples before these, in training.
    fn fill(
        &mut self,
        model: ModelRef,
        block: &Block,
        labelled: bool,
        learned: Option<u64>,
    ) -> Result<Examples<'_>> {
        let normalize = model.settings().normalize;
        match model {
            ModelRef::Linear(linear) => {
                let new = || RowConverter::new(&linear.schema, labelled, normalize);
                let converter = self.row_converter.get_or_insert_with(new);
                self.rows.clear(linear.schema.width());
                converter.syntax.leaves_rows_out = learned.is_some();
                converter.convert(
                    block.records()?,
                    usize::MAX,
                    learned.unwrap_or(0),
                    &mut self.rows,
                );
                Ok(Examples::Rows(&self.rows))
            }
            ModelRef::Cnn(net) => {
                self.images.convert(block.records()?, net.plan.input)?;
                Ok(Examples::Images(&self.images))
            }
            ModelRef::Crf(crf) => {
                let all = block.sentences()?;
                self.sentences.resize_with(self.sentences.len().max(all.len()), Default::default);
                for (out, tokens) in self.sentences.iter_mut().zip(all) {
                    out.error = tokens.arrange(&crf.layout, normalize, &mut out.sentence).err();
                }
                Ok(Examples::Sentences(&self.sentences[..all.len()]))
            }
        }
    }
}
