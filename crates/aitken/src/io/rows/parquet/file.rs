//! A Parquet file's footer, and the choice of the columns to read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::file::metadata::ParquetStatisticsPolicy;

use super::bytes::{FileBytes, damaged, guarded};
use super::rows::match_columns;
use super::stretch::Stretch;
use crate::io::arrow::Batch;
use crate::io::arrow::cells::{Lists, Slot};
use crate::io::arrow::layout::{self, Column};
use crate::io::input::Input;
use crate::io::nested::{ListWidths, list_widths};
use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::block::{Cells, Records, Values};
use crate::model::records::convert::RowConverter;

pub(crate) struct ParquetFile {
    pub(super) bytes: FileBytes,
    pub(super) metadata: ArrowReaderMetadata,
    groups: Vec<Stretch>,
    /// The top-level fields that are read, in ascending order. A [`Batch`] has an array for each.
    pub(super) fields: Vec<usize>,
    /// The names of the columns that are read: those that the file's folders give, and then its own.
    names: Arc<[String]>,
    folder_values: Vec<Arc<[String]>>,
    columns: Vec<Column>,
    /// For each array of a batch, the number of places that its lists have as columns.
    places: Vec<usize>,
    has_warned_of_lists: AtomicBool,
}

impl ParquetFile {
    /// Reads the footer of an input that has a size. No columns are chosen yet.
    pub fn open(input: &Input) -> Result<Self> {
        let bytes = FileBytes { input: Arc::new(input.clone()), size: input.size().unwrap_or(0) };
        let metadata = guarded(|| load_metadata(&bytes).map_err(damaged))?;
        let (mut groups, mut start) = (Vec::new(), 0_usize);
        for (group, footer) in metadata.metadata().row_groups().iter().enumerate() {
            let end = usize::try_from(footer.num_rows()).ok().and_then(|n| start.checked_add(n));
            let rows = start..end.ok_or_else(|| damaged("a row group has no valid size"))?;
            start = rows.end;
            groups.extend((!rows.is_empty()).then(|| Stretch { group, ranges: vec![rows] }));
        }
        Ok(Self {
            fields: (0..metadata.schema().fields().len()).collect(),
            bytes,
            metadata,
            groups,
            names: Arc::default(),
            folder_values: Vec::new(),
            columns: Vec::new(),
            places: Vec::new(),
            has_warned_of_lists: AtomicBool::new(false),
        })
    }

    /// The row groups that have any rows.
    pub fn groups(&self) -> &[Stretch] {
        &self.groups
    }

    /// Chooses all columns. Lists get the places that they have in the batches, or in `known`.
    pub(super) fn choose_all(&mut self, batches: &[Batch], known: &ListWidths) -> Result<()> {
        self.columns = layout::columns(self.metadata.schema(), batches, known)?;
        // Some writers repeat the folder's column in the file.
        let is_own = |key: &str| self.columns.iter().any(|column| column.name == key);
        let folders = self.bytes.input.folder_columns.iter().filter(|(key, _)| !is_own(key));
        let (mut names, values): (Vec<_>, _) =
            folders.map(|(key, value)| (key.clone(), [value.clone()].into())).unzip();
        names.extend(self.columns.iter().map(|column| column.name.clone()));
        (self.names, self.folder_values) = (names.into(), values);
        Ok(())
    }

    /// The names of all columns. A list shows only its first place.
    pub fn column_names(mut self) -> Result<Vec<String>> {
        self.choose_all(&[], &ListWidths::new()).map(|()| self.names.to_vec())
    }

    pub fn label_list(&self, given: Option<&str>) -> Option<String> {
        layout::find_label_list(self.metadata.schema(), given)
    }

    /// Chooses the columns that a model reads or that the input keeps. It is an error if the file
    /// lacks one that it needs.
    pub fn read_for(mut self, converter: &RowConverter) -> Result<Self> {
        let known = converter.syntax.schema.columns.iter().map(|column| &*column.name);
        let mut widths = list_widths(known);
        let given = converter.syntax.schema.label_list();
        widths.extend(given.and_then(|_| self.label_list(given)).map(|name| (name, 0)));
        self.choose_all(&[], &widths)?;
        let uses = match_columns(converter, &self.names)?.uses;
        let kept = self.bytes.input.kept.as_ref().map(|kept| kept.places(&self.names));
        let kept = kept.transpose()?.unwrap_or_default();
        // Columns that are matched by their order must all keep their places.
        if converter.syntax.schema.header {
            let mut uses = uses.iter().enumerate().skip(self.folder_values.len());
            self.columns.retain(|_| {
                uses.next().is_some_and(|(at, used)| used.role.is_read() || kept.contains(&at))
            });
        }
        let names = self.names[..self.folder_values.len()].iter();
        self.names = names.chain(self.columns.iter().map(|column| &column.name)).cloned().collect();

        self.fields = self.columns.iter().map(|column| column.field).collect();
        self.fields.sort_unstable();
        self.fields.dedup();
        self.places = vec![0; self.fields.len()];
        for column in &mut self.columns {
            column.field = self.fields.partition_point(|&field| field < column.field);
            let places = &mut self.places[column.field];
            *places = column.place().map_or(0, |place| place + 1).max(*places);
        }
        self.warn_of_unreadable_types();
        Ok(self)
    }

    fn warn_of_unreadable_types(&self) {
        for Column { name, unreadable_type, .. } in &self.columns {
            let Some(own) = unreadable_type else { continue };
            let cause = format!("column {} has the type {own}, and is left out", quoted(name));
            let remedy = "turn it into a struct, numbers or text, or name it in --ignore";
            self.bytes.input.warn(|| Error::data(cause).remedy(remedy));
        }
    }

    /// Warns once if a list has more values than the model has columns for it.
    pub(super) fn warn_of_long_lists(&self, batch: &Batch) {
        for ((array, &places), &field) in batch.iter().zip(&self.places).zip(&self.fields) {
            if places > 0
                && Lists::of(array).is_some_and(|lists| lists.longest() > places)
                && !self.has_warned_of_lists.swap(true, Ordering::Relaxed)
            {
                self.bytes.input.warn(|| {
                    let name = quoted(self.metadata.schema().field(field).name());
                    let places = counted(places, "value");
                    Error::data(format!("column {name} has lists of more than {places}"))
                        .noting("the model has no columns for the rest, which is left out")
                });
            }
        }
    }

    /// For each of a batch's rows, the cells that the input keeps. Nothing if it keeps none.
    pub(super) fn kept_cells(&self, batch: &Batch, rows: usize) -> Result<Vec<Vec<String>>> {
        let Some(kept) = &self.bytes.input.kept else { return Ok(Vec::new()) };
        let slots: Vec<_> = (0..rows).map(|row| Slot { array: 0, row }).collect();
        let column = |at: usize| match at.checked_sub(self.folder_values.len()) {
            Some(at) => self.columns[at].select(std::slice::from_ref(batch), &slots).verbatim(),
            None => Cells::Words(vec![0; rows], self.folder_values[at].clone()),
        };
        let columns = Vec::from_iter(kept.places(&self.names)?.into_iter().map(column));
        let cells = |row| columns.iter().map(|own| own.spell(row).into_owned()).collect();
        Ok((0..rows).map(cells).collect())
    }

    /// The records of a batch, whose rows have these numbers. See [`Column::cells`] for `declares`.
    pub(super) fn records(&self, batch: Batch, numbers: Vec<usize>, declares: bool) -> Records {
        let slots: Vec<_> = (0..numbers.len()).map(|row| Slot { array: 0, row }).collect();
        let constant = |value: &Arc<[String]>| Cells::Words(vec![0; slots.len()], value.clone());
        let batches = [batch];
        let own = self.columns.iter().map(|column| column.cells(&batches, &slots, declares));
        let cells = self.folder_values.iter().map(constant).chain(own).collect();
        Records { numbers, values: Values::Table(self.names.clone(), cells), ..Records::default() }
    }
}

fn load_metadata(bytes: &FileBytes) -> parquet::errors::Result<ArrowReaderMetadata> {
    // The statistics are most of a footer's memory, and are of no use here.
    let options = ArrowReaderOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let loaded = ArrowReaderMetadata::load(bytes, options.clone())?;
    let stored = loaded.parquet_schema();
    let mut fields = loaded.schema().fields().to_vec();
    let old_times = (0..stored.num_columns())
        .filter(|&leaf| stored.column(leaf).physical_type() == Type::INT96);
    for field in old_times.map(|leaf| stored.get_column_root_idx(leaf)) {
        fields[field] = in_microseconds(&fields[field]);
    }
    if fields[..] == loaded.schema().fields()[..] {
        return Ok(loaded);
    }
    let schema = Schema::new_with_metadata(fields, loaded.schema().metadata().clone());
    ArrowReaderMetadata::try_new(loaded.metadata().clone(), options.with_schema(schema.into()))
}

/// A field with its times in microseconds. The library reads Spark's INT96 times as nanoseconds,
/// which wrap around outside the years 1677 to 2262.
fn in_microseconds(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(in_microseconds).collect())
        }
        DataType::List(item) => DataType::List(in_microseconds(item)),
        other => other.clone(),
    };
    Arc::new((**field).clone().with_data_type(data_type))
}
