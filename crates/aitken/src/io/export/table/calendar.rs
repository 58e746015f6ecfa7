//! The month, the weekday and the hour of Unix times, by integer arithmetic.

use super::lookup::{ABSENT, FIRST, OneHot};
use crate::io::export::onnx::{Element, Graph, Value};
use crate::model::records::times::{self, REAL_TIMES};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Days are counted from 1 March of the year 0, a Wednesday. No real time is then negative, and a
/// leap day is the last of its year. This is the day of 1 January 1970.
const EPOCH_DAY: i64 = 719_468;
const WEDNESDAY: i64 = 2;
const MARCH: i64 = 2;

/// The days of 4, 100 and 400 years.
const FOUR_YEARS: i64 = 4 * 365 + 1;
const CENTURY: i64 = 25 * FOUR_YEARS - 1;
const FOUR_CENTURIES: i64 = 4 * CENTURY + 1;

/// From March on, the lengths of the months repeat after five, which have this many days.
const FIVE_MONTHS: i64 = 153;

/// Applies operators in turn, each with an integer as its second operand.
fn calculate(graph: &mut Graph, value: &Value, steps: &[(&str, i64)]) -> Value {
    let step = |value, &(operator, integer): &(&str, i64)| {
        graph.combine_integer(operator, &value, integer)
    };
    steps.iter().fold(value.clone(), step)
}

/// For a vector of seconds: the times in days, with NaN for those that are not real, and the groups
/// of the month, the weekday and the hour.
pub(super) fn read(graph: &mut Graph, column: &str, seconds: &Value) -> (Value, [OneHot; 3]) {
    let is_late_enough = graph.combine_doubles("GreaterOrEqual", seconds, &[REAL_TIMES.start]);
    let is_early_enough = graph.combine_doubles("Less", seconds, &[REAL_TIMES.end]);
    let is_real = graph.apply("And", &[&is_late_enough, &is_early_enough]);
    let days = graph.combine_doubles("Div", seconds, &[times::DAY]);
    let [nan, zero] = [f64::NAN, 0.0].map(|value| graph.double(value));
    let days = graph.apply("Where", &[&is_real, &days, &nan]);

    // The time 0 has no parts, so it stands in for a missing one.
    let seconds = graph.apply("Where", &[&is_real, seconds, &zero]);
    let floor = graph.apply("Floor", &[&seconds]);
    let whole = graph.cast(&floor, Element::Integer);
    let whole = graph.combine_integer("Add", &whole, EPOCH_DAY * DAY);
    let day = graph.combine_integer("Div", &whole, DAY);
    let of_day = graph.combine_integer("Mod", &whole, DAY);
    let month = month(graph, &day);
    let weekday = calculate(graph, &day, &[("Add", WEDNESDAY), ("Mod", 7)]);
    let hour = graph.combine_integer("Div", &of_day, HOUR);

    // A time of day alone has no date, and a date alone has no hour.
    let lacks_date = graph.combine_integer("Equal", &day, EPOCH_DAY);
    let is_first_second = graph.combine_integer("Equal", &of_day, 0);
    let is_whole = graph.apply("Equal", &[&floor, &seconds]);
    let lacks_hour = graph.apply("And", &[&is_first_second, &is_whole]);
    let mut names = times::part_names().map(|part| format!("{column}:{part}"));
    let parts = [(month, 12, &lacks_date), (weekday, 7, &lacks_date), (hour, 24, &lacks_hour)];
    let groups = parts.map(|(part, count, is_lacking)| {
        let index = graph.combine_integer("Add", &part, FIRST);
        let index = graph.replace_where(is_lacking, ABSENT, &index);
        OneHot { index, names: names.by_ref().take(count).collect() }
    });
    (days, groups)
}

/// The month of each day, from 0. Counting in quarters of a day gives the odd day of a cycle to the
/// last of its four centuries or years.
fn month(graph: &mut Graph, day: &Value) -> Value {
    let of_century =
        calculate(graph, day, &[("Mul", 4), ("Add", 3), ("Mod", FOUR_CENTURIES), ("Div", 4)]);
    let of_year =
        calculate(graph, &of_century, &[("Mul", 4), ("Add", 3), ("Mod", FOUR_YEARS), ("Div", 4)]);
    let from_march = calculate(graph, &of_year, &[("Mul", 5), ("Add", 2), ("Div", FIVE_MONTHS)]);
    calculate(graph, &from_march, &[("Add", MARCH), ("Mod", 12)])
}
