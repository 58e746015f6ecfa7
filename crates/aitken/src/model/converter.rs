//! Turns blocks of examples in memory into the typed batches that a model takes.

use super::any::ModelRef;
use super::error::Result;
use super::records::block::Block;
use super::records::convert::RowConverter;
use super::records::examples::{CheckedSentence, Examples};
use super::records::images::Images;
use super::records::rows::Rows;

/// Reusable buffers for conversion. They serve one model, and either labelled or unlabelled data.
#[derive(Default)]
pub(crate) struct Converter {
    row_converter: Option<RowConverter>,
    rows: Rows,
    sentences: Vec<CheckedSentence>,
    images: Images,
}

impl Converter {
    pub fn convert(
        &mut self,
        model: ModelRef,
        block: &Block,
        labelled: bool,
    ) -> Result<Examples<'_>> {
        let normalize = model.settings().normalize;
        match model {
            ModelRef::Linear(linear) => {
                let new = || RowConverter::new(&linear.schema, labelled, normalize);
                let converter = self.row_converter.get_or_insert_with(new);
                self.rows.clear(linear.schema.width());
                converter.convert(block.records()?, usize::MAX, &mut self.rows);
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
