//! The typed cells of one Arrow column. Each cell means what it would in a CSV file of the table.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, BinaryArray, BinaryViewArray, BooleanArray, DictionaryArray, FixedSizeBinaryArray,
    FixedSizeListArray, LargeBinaryArray, LargeListArray, LargeStringArray, ListArray,
    PrimitiveArray, StringArray, StringViewArray, StructArray,
};
use arrow_schema::{DataType, TimeUnit};
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::model::records::block::Cells;
use crate::model::records::label_sets::set_of;
use crate::model::records::nested::MAX_EXACT_INTEGER;

const DAY_SECONDS: i64 = 86_400;

/// A float holds the powers of ten up to this one exactly.
const MAX_EXACT_POWER: i8 = 22;

static TRUTHS: LazyLock<Arc<[String]>> = LazyLock::new(|| ["false".into(), "true".into()].into());

/// Where a value lies in a column that is stored as several arrays.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub array: usize,
    pub row: usize,
}

impl Slot {
    /// The slot of a value that is missing.
    const NONE: Self = Self { array: usize::MAX, row: 0 };
}

/// An array of lists, in any of Arrow's layouts.
pub(crate) enum Lists<'a> {
    Small(&'a ListArray),
    Large(&'a LargeListArray),
    Fixed(&'a FixedSizeListArray),
}

impl<'a> Lists<'a> {
    pub fn of(array: &'a dyn Array) -> Option<Self> {
        let large = || array.as_list_opt().map(Self::Large);
        let fixed = || array.as_fixed_size_list_opt().map(Self::Fixed);
        array.as_list_opt().map(Self::Small).or_else(large).or_else(fixed)
    }

    /// The items of all the lists, end to end.
    pub fn items(&self) -> &'a dyn Array {
        match *self {
            Self::Small(lists) => lists.values(),
            Self::Large(lists) => lists.values(),
            Self::Fixed(lists) => lists.values(),
        }
    }

    /// Where one list lies among the items. A null list is empty.
    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        match *self {
            Self::Small(lists) if lists.is_valid(row) => {
                lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize
            }
            Self::Large(lists) if lists.is_valid(row) => {
                lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize
            }
            Self::Fixed(lists) if lists.is_valid(row) => {
                let width = lists.value_length() as usize;
                row * width..(row + 1) * width
            }
            Self::Small(_) | Self::Large(_) | Self::Fixed(_) => 0..0,
        }
    }

    /// The length of the longest list.
    pub fn longest(&self) -> usize {
        let count = match *self {
            Self::Small(lists) => lists.len(),
            Self::Large(lists) => lists.len(),
            Self::Fixed(lists) => return lists.value_length() as usize,
        };
        (0..count).map(|row| self.range(row).len()).max().unwrap_or(0)
    }
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        _ => matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}

/// Whether [`Selection::cells`] gives the values of this type.
pub(crate) fn is_readable(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => is_readable(values),
        List(item) | LargeList(item) | FixedSizeList(item, _) => is_text(item.data_type()),
        Null | Boolean | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => true,
        Interval(_) => false,
        _ => is_text(data_type) || data_type.is_numeric() || data_type.is_temporal(),
    }
}

/// Some values of a column, in the order in which they are wanted.
pub(crate) struct Selection<'a> {
    /// The arrays that hold the column. They have one type.
    arrays: Vec<&'a dyn Array>,
    slots: Cow<'a, [Slot]>,
}

impl<'a> Selection<'a> {
    pub fn new(arrays: Vec<&'a dyn Array>, slots: &'a [Slot]) -> Self {
        Self { arrays, slots: slots.into() }
    }

    /// For each slot, its array and row, or `None` if the value is null.
    #[inline]
    pub(super) fn entries<A: Array + 'static>(
        &self,
    ) -> impl Iterator<Item = Option<(&'a A, usize)>> {
        let typed = self.arrays.iter().filter_map(|array| array.as_any().downcast_ref::<A>());
        let typed: Vec<_> = typed.collect();
        self.slots.iter().map(move |slot| {
            let array = *typed.get(slot.array)?;
            array.is_valid(slot.row).then_some((array, slot.row))
        })
    }

    #[inline]
    pub(super) fn values<T: ArrowPrimitiveType>(&self) -> impl Iterator<Item = Option<T::Native>> {
        self.entries::<PrimitiveArray<T>>().map(|entry| entry.map(|(array, row)| array.value(row)))
    }

    /// The values, if they are all those of one array in its own order, with no nulls.
    fn whole<T: ArrowPrimitiveType>(&self) -> Option<&'a [T::Native]> {
        let [array] = self.arrays[..] else { return None };
        let moved = self
            .slots
            .iter()
            .enumerate()
            .fold(0, |any, (row, slot)| any | slot.array | (slot.row ^ row));
        let is_whole = moved == 0 && array.len() == self.slots.len() && array.null_count() == 0;
        Some(&array.as_primitive_opt::<T>().filter(|_| is_whole)?.values()[..])
    }

    /// A selection among other arrays, in which each slot has the given row, if any.
    fn moved(&self, arrays: Vec<&'a dyn Array>, rows: impl Iterator<Item = Option<usize>>) -> Self {
        let slots = self.slots.iter().zip(rows);
        let slots = slots.map(|(slot, row)| row.map_or(Slot::NONE, |row| Slot { row, ..*slot }));
        Self { arrays, slots: slots.collect() }
    }

    /// One member of each of these structs.
    pub fn member(&self, index: usize) -> Self {
        let arrays = self.arrays.iter().map(|array| &**array.as_struct().column(index));
        self.moved(arrays.collect(), self.entries::<StructArray>().map(|entry| Some(entry?.1)))
    }

    /// The arrays of the items of these lists, and where each list lies in its array.
    fn lists(&self) -> (Vec<&'a dyn Array>, impl Iterator<Item = Range<usize>>) {
        let lists: Vec<_> = self.arrays.iter().filter_map(|&array| Lists::of(array)).collect();
        let items = lists.iter().map(Lists::items).collect();
        let range =
            move |slot: &Slot| lists.get(slot.array).map_or(0..0, |own| own.range(slot.row));
        (items, self.slots.iter().map(range))
    }

    /// The item at one place of each of these lists.
    pub fn place(&self, index: usize) -> Self {
        let (items, ranges) = self.lists();
        self.moved(items, ranges.map(|mut range| range.nth(index)))
    }

    pub(super) fn data_type(&self) -> &'a DataType {
        self.arrays.first().map_or(&DataType::Null, |&array| array.data_type())
    }

    /// The cells. With `declares`, those of a dictionary are declared categories.
    pub fn cells(&self, declares: bool) -> Cells {
        use DataType::*;
        use TimeUnit::*;
        match self.data_type() {
            Boolean => {
                let code = |(array, row): (&BooleanArray, usize)| array.value(row).into();
                let codes = self.entries().map(|entry| entry.map_or(u32::MAX, code));
                Cells::Words(codes.collect(), TRUTHS.clone())
            }
            Int8 => self.numbers::<Int8Type>(),
            Int16 => self.numbers::<Int16Type>(),
            Int32 => self.numbers::<Int32Type>(),
            Int64 => self.long_integers::<Int64Type>(),
            UInt8 => self.numbers::<UInt8Type>(),
            UInt16 => self.numbers::<UInt16Type>(),
            UInt32 => self.numbers::<UInt32Type>(),
            UInt64 => self.long_integers::<UInt64Type>(),
            Float16 => self.numbers::<Float16Type>(),
            Float32 => self.numbers::<Float32Type>(),
            Float64 => self.numbers::<Float64Type>(),
            &Decimal32(_, scale) => decimals(|| self.wide::<Decimal32Type>(), scale),
            &Decimal64(_, scale) => decimals(|| self.wide::<Decimal64Type>(), scale),
            &Decimal128(_, scale) => decimals(|| self.wide::<Decimal128Type>(), scale),
            &Decimal256(precision, scale) => self.digits::<Decimal256Type>(precision, scale),
            Date32 => Cells::Times(floats(self.values::<Date32Type>(), |days| {
                (i64::from(days) * DAY_SECONDS) as f64
            })),
            Date64 => Cells::Times(self.seconds::<Date64Type>(Millisecond)),
            &Timestamp(unit, _) => Cells::Times(match unit {
                Second => self.seconds::<TimestampSecondType>(unit),
                Millisecond => self.seconds::<TimestampMillisecondType>(unit),
                Microsecond => self.seconds::<TimestampMicrosecondType>(unit),
                Nanosecond => self.seconds::<TimestampNanosecondType>(unit),
            }),
            &Duration(unit) => Cells::Numbers(match unit {
                Second => self.seconds::<DurationSecondType>(unit),
                Millisecond => self.seconds::<DurationMillisecondType>(unit),
                Microsecond => self.seconds::<DurationMicrosecondType>(unit),
                Nanosecond => self.seconds::<DurationNanosecondType>(unit),
            }),
            &Time32(unit) | &Time64(unit) => times_of_day(match unit {
                Second => self.seconds::<Time32SecondType>(unit),
                Millisecond => self.seconds::<Time32MillisecondType>(unit),
                Microsecond => self.seconds::<Time64MicrosecondType>(unit),
                Nanosecond => self.seconds::<Time64NanosecondType>(unit),
            }),
            Utf8 => self.strings(StringArray::value),
            LargeUtf8 => self.strings(LargeStringArray::value),
            Utf8View => self.strings(StringViewArray::value),
            Binary => self.bytes(BinaryArray::value),
            LargeBinary => self.bytes(LargeBinaryArray::value),
            BinaryView => self.bytes(BinaryViewArray::value),
            FixedSizeBinary(_) => self.bytes(FixedSizeBinaryArray::value),
            List(_) | LargeList(_) | FixedSizeList(..) => self.joined(),
            Dictionary(keys, _) if declares => self.dictionary_values(keys).categories(),
            Dictionary(keys, _) => self.dictionary_values(keys).cells(false),
            _ => Cells::Numbers(vec![f64::NAN; self.slots.len()]),
        }
    }

    fn numbers<T: ArrowPrimitiveType<Native: Into<f64>>>(&self) -> Cells {
        Cells::Numbers(match self.whole::<T>() {
            Some(values) => values.iter().map(|&value| value.into()).collect(),
            None => floats(self.values::<T>(), Into::into),
        })
    }

    /// Decimals as text, with all their digits.
    pub(super) fn digits<T: DecimalType>(&self, precision: u8, scale: i8) -> Cells {
        texts(self.values::<T>(), |value, out| {
            out.push_str(&T::format_decimal(value, precision, scale));
        })
    }

    fn wide<T>(&self) -> impl Iterator<Item = Option<i128>>
    where
        T: ArrowPrimitiveType<Native: Into<i128>>,
    {
        self.values::<T>().map(|value| value.map(Into::into))
    }

    fn long_integers<T: ArrowPrimitiveType<Native: Into<i128>>>(&self) -> Cells {
        let is_exact = |&value: &T::Native| value.into().unsigned_abs() <= MAX_EXACT_INTEGER.into();
        match self.whole::<T>().filter(|values| values.iter().all(is_exact)) {
            Some(values) => {
                Cells::Numbers(values.iter().map(|&own| own.into() as i64 as f64).collect())
            }
            None => decimals(|| self.wide::<T>(), 0),
        }
    }

    fn seconds<T: ArrowPrimitiveType<Native: Into<i64>>>(&self, unit: TimeUnit) -> Vec<f64> {
        let per_second = ticks_per_second(unit);
        // The whole seconds are exact, so rounding cannot move midnight into the day before.
        floats(self.values::<T>(), |ticks| {
            let ticks: i64 = ticks.into();
            (ticks / per_second) as f64 + (ticks % per_second) as f64 / per_second as f64
        })
    }

    fn strings<A: Array + 'static>(&self, value: impl Fn(&A, usize) -> &str) -> Cells {
        texts(self.entries(), |(array, row), out| out.push_str(value(array, row)))
    }

    fn bytes<A: Array + 'static>(&self, value: impl Fn(&A, usize) -> &[u8]) -> Cells {
        texts(self.entries(), |(array, row), out| spell_bytes(value(array, row), out))
    }

    /// The cells of the items of these lists, and where each list lies among them.
    fn items(&self) -> (Cells, Vec<Option<Range<usize>>>) {
        let (arrays, ranges) = self.lists();
        let (mut slots, mut lists) = (Vec::new(), Vec::new());
        for (slot, range) in self.slots.iter().zip(ranges) {
            lists.push(Some(slots.len()..slots.len() + range.len()));
            slots.extend(range.map(|row| Slot { row, ..*slot }));
        }
        (Self { arrays, slots: slots.into() }.cells(false), lists)
    }

    /// Each list as a set of labels.
    pub fn label_sets(&self) -> Cells {
        let (items, lists) = self.items();
        texts(lists.into_iter(), |list, out| {
            out.push_str(&set_of(list.map(|item| items.spell(item))))
        })
    }

    /// Each list of strings as one text.
    fn joined(&self) -> Cells {
        let (items, lists) = self.items();
        texts(lists.into_iter(), |list, out| {
            let words = list.map(|item| items.spell(item)).filter(|word| !word.is_empty());
            for (index, word) in words.enumerate() {
                out.extend((index > 0).then_some(' '));
                out.push_str(&word);
            }
        })
    }

    /// The values that the keys of a dictionary stand for.
    pub(super) fn dictionary_values(&self, keys: &DataType) -> Self {
        match keys {
            DataType::Int8 => self.looked_up::<Int8Type>(),
            DataType::Int16 => self.looked_up::<Int16Type>(),
            DataType::Int32 => self.looked_up::<Int32Type>(),
            DataType::UInt8 => self.looked_up::<UInt8Type>(),
            DataType::UInt16 => self.looked_up::<UInt16Type>(),
            DataType::UInt32 => self.looked_up::<UInt32Type>(),
            DataType::UInt64 => self.looked_up::<UInt64Type>(),
            _ => self.looked_up::<Int64Type>(),
        }
    }

    fn looked_up<K: ArrowDictionaryKeyType>(&self) -> Self {
        let arrays = self.arrays.iter().map(|array| &**array.as_dictionary::<K>().values());
        let key = |(array, row): (&DictionaryArray<K>, usize)| array.key(row);
        self.moved(arrays.collect(), self.entries().map(|entry| entry.and_then(key)))
    }

    /// The values as declared categories. Each slot is spelled once, however often it occurs.
    fn categories(self) -> Cells {
        let (mut distinct, mut codes) = (Vec::new(), HashMap::new());
        let code = |&slot: &Slot| {
            *codes.entry(slot).or_insert_with(|| {
                distinct.push(slot);
                distinct.len() as u32 - 1
            })
        };
        let (codes, count) = (self.slots.iter().map(code).collect(), distinct.len());
        let values = Self { arrays: self.arrays, slots: distinct.into() }.cells(false);
        Cells::Categories(codes, (0..count).map(|at| values.spell(at).into_owned()).collect())
    }
}

#[inline]
fn floats<T>(values: impl Iterator<Item = Option<T>>, mut float: impl FnMut(T) -> f64) -> Vec<f64> {
    values.map(|value| value.map_or(f64::NAN, &mut float)).collect()
}

#[inline]
pub(super) fn texts<T>(
    values: impl Iterator<Item = Option<T>>,
    spell: impl Fn(T, &mut String),
) -> Cells {
    let mut text = String::new();
    let end = |value: Option<T>| {
        if let Some(value) = value {
            spell(value, &mut text);
        }
        text.len()
    };
    let ends = values.map(end).collect();
    Cells::Texts(text, ends)
}

/// The cells of whole numbers that are to be divided by ten to the power of `scale`. Each is the
/// float nearest to the decimal, as it is when its digits are parsed.
#[inline]
fn decimals<I: Iterator<Item = Option<i128>>>(values: impl Fn() -> I, scale: i8) -> Cells {
    let is_exact = |value: i128| value.unsigned_abs() <= MAX_EXACT_INTEGER.into();
    if scale == 0 && !values().flatten().all(is_exact) {
        return texts(values(), |value, out| out.push_str(itoa::Buffer::new().format(value)));
    } else if scale == 0 {
        return Cells::Numbers(floats(values(), |value| value as i64 as f64));
    }
    let (power, mut digits) = (10_f64.powi(scale.into()), String::new());
    Cells::Numbers(floats(values(), |value| {
        if is_exact(value) && (0..=MAX_EXACT_POWER).contains(&scale) {
            return value as i64 as f64 / power;
        }
        digits.clear();
        _ = write!(digits, "{value}e{}", -i32::from(scale));
        digits.parse().unwrap_or(f64::NAN)
    }))
}

pub(super) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// Seconds since midnight, as a clock shows them.
fn times_of_day(seconds: Vec<f64>) -> Cells {
    let whole = seconds.into_iter().map(|seconds| (!seconds.is_nan()).then_some(seconds as u32));
    texts(whole, |seconds, out| {
        _ = write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    })
}

/// Bytes are text if they can be, since older writers do not mark their strings. Any others are
/// written as a UUID: the one that they are, or else their hash.
pub(super) fn spell_bytes(bytes: &[u8], out: &mut String) {
    if let Ok(text) = str::from_utf8(bytes) {
        return out.push_str(text);
    }
    let id = bytes.try_into().map_or_else(|_| xxh3_128(bytes), u128::from_be_bytes);
    let start = out.len();
    _ = write!(out, "{id:032x}");
    [20, 16, 12, 8].into_iter().for_each(|at| out.insert(start + at, '-'));
}
