//! Imports the text models of Wapiti and CRF++.

use super::encoder::{edge_name, split_name};
use super::model::Crf;
use super::states::MAX_STATES;
use crate::model::error::{Error, Result, damaged, quoted};
use crate::model::exchange::text_model::{TextModel, Tool, not_utf8};
use crate::model::features::{Dialect, Template, Vocabulary};
use crate::model::kernels::padded;
use crate::model::options::Format;
use crate::model::params::Params;
use crate::model::records::layout::{Layout, MAX_COLUMNS, Separator};

/// A row in memory has a weight for every label, however few the file lists. So that a small file
/// cannot demand much memory, the rows may take this many bytes, and so many more for each byte of it.
const FREE_BYTES: usize = 256 << 20;
const BYTES_PER_FILE_BYTE: usize = 64;

/// The first step size of further training. Wapiti's models are sparse and have many attributes for
/// pairs of labels, and the step of other imported models undoes what they have learned.
const WAPITI_ETA0: f64 = 0.003;

impl Crf {
    pub(crate) fn from_text_model(model: &TextModel, file_bytes: usize) -> Result<Self> {
        let count = model.labels.len();
        if !(1..=MAX_STATES).contains(&count) {
            return Err(Error::data(format!("this model has {count} labels"))
                .remedy(format!("train it on data with 1 to {MAX_STATES} labels")));
        }
        let template = template(model)?;
        let inputs = template.columns_read().max(1);
        if inputs >= MAX_COLUMNS {
            return Err(damaged(&format!("its template reads more than {MAX_COLUMNS} columns")));
        }
        let plain = Layout::new(Format::Columns, inputs + 1, inputs, Separator::Blanks);
        let max_bytes = FREE_BYTES.saturating_add(file_bytes.saturating_mul(BYTES_PER_FILE_BYTE));
        let (vocabulary, params) = rows(model, &template, max_bytes)?;
        let mut imported = Self::imported(&model.labels, vocabulary, params)?;
        if model.tool == Tool::Wapiti {
            imported.settings.eta0 = WAPITI_ETA0;
        }
        Ok(Self {
            layout: Layout { is_ragged: true, ..plain },
            template: Some(template),
            ..imported
        })
    }
}

fn template(model: &TextModel) -> Result<Template> {
    let (dialect, starts): (_, &[char]) = match model.tool {
        Tool::Wapiti => (Dialect::Wapiti, &['u', 'b', '*']),
        Tool::Crfpp => (Dialect::Crfpp, &['U', 'B']),
    };
    for (number, line) in (model.template_line..).zip(&model.template) {
        // The parser would change such a line, and its attributes would never be found.
        if !line.starts_with(starts) || dialect.content(line) != *line {
            let error = damaged(&format!("{} is not a line of its template", quoted(line)));
            return Err(error.at_line(number));
        }
    }
    let text: String = model.template.iter().flat_map(|line| [line, "\n"]).collect();
    let parsed = Template::parse_as(dialect, &text);
    parsed.map_err(|error| error.map_line(|line| Some(line + model.template_line - 1)))
}

/// The rows that have any weight, with their names.
fn rows(model: &TextModel, template: &Template, max_bytes: usize) -> Result<(Vocabulary, Params)> {
    let (count, width) = (model.labels.len() as u64, padded(model.labels.len()));
    let (mut vocabulary, mut params) = (Vocabulary::default(), Params::new(width));
    let (mut bytes, cutting_heads) = (0, template.heads_that_cut_bytes());
    // Every attribute has whole rows, so a row starts at a multiple of the number of labels.
    for weights in model.weights.chunk_by(|a, b| a.0 / count == b.0 / count) {
        let index = weights[0].0;
        let after = model.attributes.partition_point(|attribute| attribute.start <= index);
        let attribute = &model.attributes[after - 1];
        let may_be_cut = || {
            cutting_heads.iter().any(|head| attribute.name.starts_with(head.as_bytes()))
                && split_name(attribute.name).1.is_none()
        };
        if str::from_utf8(attribute.name).is_err() && !may_be_cut() {
            return Err(not_utf8(attribute.name).at_line(attribute.line));
        }
        let name = match index.checked_sub(attribute.pairs_start) {
            Some(pair) => edge_name(attribute.name, (pair / count) as usize),
            None => attribute.name.to_vec(),
        };
        bytes += name.len() + width * size_of::<f32>();
        if bytes > max_bytes {
            let cause = format!("this model would take over {} MiB of memory", max_bytes >> 20);
            return Err(Error::data(cause).remedy("train it with fewer labels or features"));
        }
        let slot = params.claim(vocabulary.append(|out| out.extend_from_slice(&name)));
        let row = params.row_mut(slot);
        for &(index, value) in weights {
            row.weights[(index % count) as usize] = value;
        }
    }
    if !vocabulary.rehash() {
        return Err(damaged("it has an attribute twice"));
    }
    Ok((vocabulary, params))
}
