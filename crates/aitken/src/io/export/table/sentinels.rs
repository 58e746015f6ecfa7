//! Finds sentinels in a graph, as [`Fence::sentinel`] does. That includes those that training never saw.

use std::f64::consts::LN_10;

use super::known::{KnownFeatures, number_in_name};
use super::lookup::{OneHot, count_below};
use crate::io::export::onnx::{Element, Graph, Value};
use crate::model::records::schema::Schema;
use crate::model::records::sentinels::{
    ALL_WHOLE, CUSTOMARY, FAR_FACTOR, Fence, LEAST_ROUND, NO_CODES,
};

/// Replaces each sentinel among the numbers with NaN. Returns a group for each column that has
/// features for some sentinels.
pub(super) fn replace(
    graph: &mut Graph,
    schema: &Schema,
    known: &KnownFeatures,
    numbers: &mut Value,
) -> Vec<OneHot> {
    let Some(screen) = &schema.screen else { return Vec::new() };
    let codes = codes(graph, &screen.fences, &schema.origins, numbers);
    let is_amount = graph.apply("IsNaN", &[&codes]);
    let nan = graph.floats(&[], [f32::NAN]);
    *numbers = graph.apply("Where", &[&is_amount, numbers, &nan]);
    let mut groups = Vec::new();
    for at in 0..schema.width() {
        let prefix = format!("{}=", schema.dense_name(at));
        let feature = |text| Some((number_in_name(text)?, format!("{prefix}{text}")));
        let features = Vec::from_iter(known.after(&prefix).into_iter().filter_map(feature));
        if !features.is_empty() {
            let own = graph.column(&codes, at);
            groups.push(OneHot::of_numbers(graph, &own, features));
        }
    }
    groups
}

/// A matrix of doubles with the sentinel that each number is, or else NaN.
fn codes(graph: &mut Graph, fences: &[Fence], origins: &[f64], numbers: &Value) -> Value {
    let each = |of: &dyn Fn(&Fence) -> f64| Vec::from_iter(fences.iter().map(of));
    let held = graph.cast(numbers, Element::Double);
    let values = graph.combine_doubles("Add", &held, origins);
    let sizes = graph.apply("Abs", &[&values]);
    let distances = graph.apply("Abs", &[&held]);
    let larger = graph.apply("Max", &[&sizes, &distances]);
    let rounding = graph.combine_doubles("Mul", &larger, &[f32::EPSILON.into()]);
    let nan = graph.double(f64::NAN);

    // Of the candidates that are near a value, the last one counts.
    let mut candidates = Vec::new();
    if fences.iter().any(|fence| fence.fractions) {
        let far = each(&|own| if own.fractions { FAR_FACTOR * own.size() } else { f64::INFINITY });
        let is_far = graph.combine_doubles("Greater", &sizes, &far);
        let plain = nearest_plain_numbers(graph, &values, &sizes);
        candidates.push(graph.apply("Where", &[&is_far, &plain, &nan]));
    }
    candidates.push(customary(graph, &values, &sizes, &rounding));
    let most = fences.iter().map(|fence| fence.own_codes().count()).max().unwrap_or(0);
    for at in (0..most).rev() {
        let listed = each(&|fence| fence.own_codes().nth(at).unwrap_or(f64::NAN));
        candidates.push(graph.doubles(&[fences.len()], listed));
    }
    let mut codes = nan.clone();
    for candidate in &candidates {
        let difference = graph.apply("Sub", &[&values, candidate]);
        let distance = graph.apply("Abs", &[&difference]);
        let is_near = graph.apply("LessOrEqual", &[&distance, &rounding]);
        codes = graph.apply("Where", &[&is_near, candidate, &codes]);
    }
    let is_low = graph.combine_doubles("Less", &values, &each(&|fence| fence.low.into()));
    let is_high = graph.combine_doubles("Greater", &values, &each(&|fence| fence.high.into()));
    let is_outside = graph.apply("Or", &[&is_low, &is_high]);
    graph.apply("Where", &[&is_outside, &codes, &nan])
}

/// The largest customary code that each value may have been before it was rounded.
fn customary(graph: &mut Graph, values: &Value, sizes: &Value, rounding: &Value) -> Value {
    let most = graph.apply("Add", &[sizes, rounding]);
    let below = count_below(graph, &most, std::slice::from_ref(&CUSTOMARY));
    let table = [f64::NAN].into_iter().chain(CUSTOMARY.iter().copied());
    let table = graph.doubles(&[1 + CUSTOMARY.len()], table);
    let size = graph.apply("Gather", &[&table, &below]);
    let sign = graph.apply("Sign", &[values]);
    graph.apply("Mul", &[&size, &sign])
}

/// The nearest negative whole number or round number to each value, or NaN.
fn nearest_plain_numbers(graph: &mut Graph, values: &Value, sizes: &Value) -> Value {
    let logarithm = graph.apply("Log", &[sizes]);
    let digits = graph.combine_doubles("Div", &logarithm, &[LN_10]);
    let digits = graph.apply("Floor", &[&digits]);
    let exponent = graph.combine_doubles("Sub", &digits, &[1.0]);
    let [ten, nan] = [10.0, f64::NAN].map(|value| graph.double(value));
    let unit = graph.apply("Pow", &[&ten, &exponent]);
    let units = graph.apply("Div", &[values, &unit]);
    let units = graph.apply("Round", &[&units]);
    let round = graph.apply("Mul", &[&units, &unit]);
    let size = graph.apply("Abs", &[&round]);
    let is_large = graph.combine_doubles("GreaterOrEqual", &size, &[LEAST_ROUND]);
    let round = graph.apply("Where", &[&is_large, &round, &nan]);

    let shows_fraction = graph.combine_doubles("GreaterOrEqual", values, &[-ALL_WHOLE]);
    let is_negative = graph.combine_doubles("Less", values, &[NO_CODES[0].into()]);
    let may_be_whole = graph.apply("And", &[&shows_fraction, &is_negative]);
    let whole = graph.apply("Round", &[values]);
    graph.apply("Where", &[&may_be_whole, &whole, &round])
}
