//! Finds where the records of a text start, with the readers that training uses.

use std::io::{BufRead, BufReader};

use crate::io::block_shuffler::Start;
use crate::io::breaks::all_records;
use crate::io::input::{Input, unreadable};
use crate::io::interleaver::Opening;
use crate::io::line_ends::count_lines;
use crate::io::lines::Lines;
use crate::io::parcel::Reader;
use crate::io::rows::chunk::Chunk;
use crate::io::rows::reader::RowReader;
use crate::io::rows::table::RecordKind;
use crate::io::sentences::file::{Gold, Next};
use crate::io::sentences::reader::SentenceReader;
use crate::model::error::{Error, Result};
use crate::model::options::RowFormat;
use crate::model::records::layout::Layout;
use crate::model::records::schema::Schema;
use crate::model::records::sentence::Sentence;

/// What the records of a text are.
#[derive(Clone)]
pub(crate) enum TextFormat {
    /// With whether names are compared in their composed form.
    Rows(std::sync::Arc<Schema>, bool),
    Sentences(Box<Layout>),
    /// The labels of an array, one a line.
    Labels,
    /// The data is images, and no text is expected.
    Images,
}

/// The start of a record, as the numbers of records, lines and bytes before it. Blank lines and the
/// like belong to the record that they follow.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub record: u64,
    pub line: u64,
    pub offset: u64,
}

impl TextFormat {
    pub(super) fn count(&self, input: &Input) -> Result<u64> {
        let mut count = 0;
        self.visit_records(input, &mut |_| count += 1).map(|()| count)
    }

    /// The marks of some records, whose numbers ascend, and then that of the end of the text.
    pub(super) fn marks(&self, input: &Input, records: &[u64]) -> Result<Vec<Mark>> {
        let (mut marks, mut record) = (Vec::new(), 0);
        self.visit_records(input, &mut |line| {
            if records.get(marks.len()) == Some(&record) {
                marks.push(Mark { record, line: line - 1, offset: 0 });
            }
            record += 1;
        })?;
        marks.push(Mark { record, line: u64::MAX, offset: 0 });
        find_offsets(input, &mut marks).map_err(|error| unreadable(&error))?;
        Ok(marks)
    }

    /// Calls `visit` with the number of each record's first line. Malformed records count too.
    fn visit_records(&self, input: &Input, visit: &mut dyn FnMut(u64)) -> Result<()> {
        let inputs = [input.without_warnings()];
        match self {
            Self::Rows(schema, normalize) => {
                visit_rows(RowReader::new(&inputs, schema, true, *normalize, None), visit)
            }
            Self::Sentences(layout) => {
                let reader =
                    SentenceReader::new(&inputs, (**layout).clone(), Gold::Required, false, None);
                visit_sentences(reader, visit)
            }
            Self::Labels => {
                let opening = Opening::of(&inputs[0]);
                let mut lines = Lines::new(opening.bytes()?, &opening);
                while let Some(line) = lines.next()? {
                    if !line.trim_ascii().is_empty() {
                        visit(lines.number());
                    }
                }
                Ok(())
            }
            Self::Images => Err(Error::data("this is not an IDX or .npy array")
                .remedy("give one, or a folder with a subfolder of images for each class")),
        }
    }
}

fn visit_rows(mut reader: RowReader, visit: &mut dyn FnMut(u64)) -> Result<()> {
    let mut chunk = Chunk::default();
    while reader.read(&mut chunk)? {
        let (Some(source), Some(Start::Line(mut line))) = (&chunk.source, chunk.start) else {
            unreachable!("text without a seed is read in order")
        };
        source.charset.decode(&mut chunk.text);
        let has_comments = source.syntax.schema.format == RowFormat::Libsvm;
        let mut counted = 0;
        for record in all_records(&chunk.text, source.breaks()) {
            let text = &chunk.text[record.clone()];
            let is_row = match &source.table {
                Some(table) => table.kind_of(text) == RecordKind::Row,
                None => text.trim_ascii().first().is_some_and(|&b| !(has_comments && b == b'#')),
            };
            if is_row {
                line += count_lines(&chunk.text[counted..record.start]);
                counted = record.start;
                visit(line);
            }
        }
    }
    Ok(())
}

fn visit_sentences(mut reader: SentenceReader, visit: &mut dyn FnMut(u64)) -> Result<()> {
    let (mut sentence, has_header) = (Sentence::default(), !reader.layout.names.is_empty());
    let mut is_first = true;
    loop {
        // A header is read with the first sentence, but every part needs it.
        let holds_header = has_header && is_first;
        let line = match reader.next(&mut sentence)? {
            Next::End => return Ok(()),
            Next::Sentence if sentence.len() == 0 => continue,
            Next::Sentence if holds_header => sentence.line_of(0),
            Next::Bad(_) if holds_header => sentence.line.max(2),
            Next::Sentence | Next::Bad(_) => sentence.line,
        };
        visit(line);
        is_first = false;
    }
}

/// Gives each mark the offset of its line. A mark beyond the last line moves to the end.
fn find_offsets(input: &Input, marks: &mut [Mark]) -> std::io::Result<()> {
    let mut text = BufReader::with_capacity(crate::io::blocks::BLOCK_BYTES, input.open_raw()?);
    let (mut line, mut offset) = (0, 0);
    for mark in marks {
        while line < mark.line {
            let bytes = text.fill_buf()?;
            if bytes.is_empty() {
                // The last line may have no line end.
                line += 1;
                break;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let is_cr = end.is_some_and(|at| bytes[at] == b'\r');
            let length = end.map_or(bytes.len(), |at| at + 1);
            text.consume(length);
            let lf = usize::from(is_cr && text.fill_buf()?.starts_with(b"\n"));
            text.consume(lf);
            offset += (length + lf) as u64;
            line += u64::from(end.is_some());
        }
        (mark.line, mark.offset) = (line, offset);
    }
    Ok(())
}
