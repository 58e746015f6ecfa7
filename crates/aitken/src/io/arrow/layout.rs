//! The plain columns that the fields of an Arrow schema stand for.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Schema};

use super::Batch;
use super::cells::{Lists, Selection, Slot, is_readable, is_text};
use crate::io::nested::{ListWidths, label_list};
use crate::model::error::{Error, Result, quoted};
use crate::model::records::block::Cells;
use crate::model::records::nested::{MAX_PLACES, SEPARATOR};

/// One step from a nested value to a part of it.
#[derive(Clone, Copy)]
enum Step {
    Member(usize),
    Place(usize),
}

pub(crate) struct Column {
    pub name: String,
    /// The index of the top-level field that holds the column, and the way from there.
    pub field: usize,
    steps: Vec<Step>,
    /// Whether each of its lists is a set of labels.
    is_label_list: bool,
    /// The column's type, if it cannot be read. All its values then count as missing.
    pub unreadable_type: Option<String>,
}

impl Column {
    /// The cells of some rows of the batches. With `declares`, a dictionary gives declared
    /// categories, which matter only while the roles of the columns are chosen.
    pub fn cells(&self, batches: &[Batch], slots: &[Slot], declares: bool) -> Cells {
        let selection = self.select(batches, slots);
        if self.is_label_list { selection.label_sets() } else { selection.cells(declares) }
    }

    /// The values that the column has in some rows of the batches.
    pub fn select<'a>(&self, batches: &'a [Batch], slots: &'a [Slot]) -> Selection<'a> {
        let arrays = batches.iter().map(|batch| &*batch[self.field]).collect();
        let descend = |selection: Selection<'a>, step: &Step| match *step {
            Step::Member(index) => selection.member(index),
            Step::Place(index) => selection.place(index),
        };
        self.steps.iter().fold(Selection::new(arrays, slots), descend)
    }

    /// The place that the column has in its top-level field, if that is a list.
    pub fn place(&self) -> Option<usize> {
        match self.steps.first()? {
            Step::Place(index) => Some(*index),
            Step::Member(_) => None,
        }
    }
}

/// The columns of a schema. A list has as many places as it has in the batches, or in `known`.
pub(crate) fn columns(
    schema: &Schema,
    batches: &[Batch],
    known: &ListWidths,
) -> Result<Vec<Column>> {
    let mut flattener = Flattener { known, field: 0, steps: Vec::new(), columns: Vec::new() };
    for index in field_order(schema) {
        let field = schema.field(index);
        let arrays: Vec<_> = batches.iter().map(|batch| &*batch[index]).collect();
        flattener.field = index;
        flattener.add(field.name().trim().to_owned(), field.data_type(), &arrays)?;
    }
    Ok(flattener.columns)
}

/// The name of the list that holds the labels, if any. `given` is `--label`.
pub(crate) fn find_label_list(schema: &Schema, given: Option<&str>) -> Option<String> {
    let describe = |index| {
        let field: &Field = schema.field(index);
        (field.name().trim(), item_type(field.data_type()).is_some_and(|own| !own.is_nested()))
    };
    label_list(&Vec::from_iter(field_order(schema).into_iter().map(describe)), given)
}

/// The type of a list's items.
fn item_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

/// The fields in the order that they have in a CSV file of the same data frame. pandas stores the
/// index last, where it would be taken for the labels. An index with no name is left out.
fn field_order(schema: &Schema) -> Vec<usize> {
    let pandas = schema.metadata().get("pandas").and_then(|text| serde_json::from_str(text).ok());
    let pandas: serde_json::Value = pandas.unwrap_or_default();
    let index = pandas["index_columns"].as_array().map_or(&[][..], |names| names);
    let name = |&at: &usize| schema.field(at).name().as_str();
    let is_unnamed =
        |name: &str| name.starts_with("__index_level_") || name == "__null_dask_index__";
    let mut order: Vec<_> = (0..schema.fields().len()).filter(|at| !is_unnamed(name(at))).collect();
    order.sort_by_key(|at| !index.iter().any(|own| own == name(at)));
    order
}

struct Flattener<'a> {
    known: &'a ListWidths,
    /// The top-level field and the steps that lead to the value being flattened.
    field: usize,
    steps: Vec<Step>,
    columns: Vec<Column>,
}

impl Flattener<'_> {
    fn add(&mut self, name: String, data_type: &DataType, arrays: &[&dyn Array]) -> Result<()> {
        let is_label_list = self.known.get(&name) == Some(&0) && item_type(data_type).is_some();
        match data_type {
            DataType::Struct(members) => {
                for (index, member) in members.iter().enumerate() {
                    let arrays: Vec<_> =
                        arrays.iter().map(|array| &**array.as_struct().column(index)).collect();
                    let name = format!("{name}{SEPARATOR}{}", member.name().trim());
                    self.add_part(Step::Member(index), name, member.data_type(), &arrays)?;
                }
            }
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
                if !is_text(item.data_type()) && !is_label_list =>
            {
                let lists: Vec<_> = arrays.iter().filter_map(|&array| Lists::of(array)).collect();
                let longest = lists.iter().map(Lists::longest).max().unwrap_or(0);
                let width = longest.max(self.known.get(&name).copied().unwrap_or(1));
                let items: Vec<_> = lists.iter().map(Lists::items).collect();
                let first = self.columns.len();
                for index in 0..width {
                    if self.columns.len() - first >= MAX_PLACES {
                        return Err(too_long(&name));
                    }
                    let name = format!("{name}{SEPARATOR}{index}");
                    self.add_part(Step::Place(index), name, item.data_type(), &items)?;
                }
            }
            _ => {
                let unreadable_type =
                    (!is_readable(data_type) && !is_label_list).then(|| type_name(data_type));
                let (field, steps) = (self.field, self.steps.clone());
                self.columns.push(Column { name, field, steps, is_label_list, unreadable_type });
            }
        }
        Ok(())
    }

    fn add_part(
        &mut self,
        step: Step,
        name: String,
        data_type: &DataType,
        arrays: &[&dyn Array],
    ) -> Result<()> {
        self.steps.push(step);
        self.add(name, data_type, arrays)?;
        self.steps.pop();
        Ok(())
    }
}

/// The name of a type, without its parameters.
fn type_name(data_type: &DataType) -> String {
    data_type.to_string().split('(').next().unwrap_or_default().to_owned()
}

fn too_long(name: &str) -> Error {
    Error::data(format!("a list in column {} has more than {MAX_PLACES} values", quoted(name)))
        .remedy("shorten the lists or drop the column, since each place in a list is a column")
}
