//! What matters most in a model with trees: the curves of its strongest columns, and its crosses.

use aitken::{ColumnCross, Curve, CurvePoint, Equation};

use super::charts::{Axis, Chart};
use super::html::{cells, name, side_by_side, table, text};
use crate::equation::{heading, point_value};
use crate::show::figure;

/// So many columns are ranked, and the first few of them get a figure.
const RANKED_COLUMNS: usize = 10;
const DRAWN_CURVES: usize = 6;

/// A column of categories or times shows this many of its values. All deciles fit.
const LISTED_VALUES: usize = 12;

/// Nothing for a model without trees.
pub(super) fn section(equation: &Equation) -> String {
    if equation.curves.is_empty() {
        return String::new();
    }
    let strength = |own: f64| cells([figure(own)]);
    let columns = equation.curves.iter().take(RANKED_COLUMNS);
    let columns = columns.map(|own| (&own.column, strength(own.strength)));
    let cross = |own: &ColumnCross| (own.columns.join(" × "), strength(own.strength));
    let rankings = side_by_side([
        table("scores", ["column", "strength"], columns),
        table("scores", ["cross", "strength"], equation.crosses.iter().map(cross)),
    ]);
    let drawn = equation.curves.iter().filter(|own| own.strength > 0.0).take(DRAWN_CURVES);
    format!(
        "<p>A column's effect is what it adds to {}, on average over the other columns. Its \
         strength is the standard deviation of that effect. A cross's strength is that of what two \
         columns add together, beyond their own effects.</p>\n{rankings}\n{}",
        text(&heading(equation)),
        side_by_side(drawn.map(|own| curve(own, &equation.outputs))),
    )
}

/// A chart for a column of numbers, and a table for any other. Of several classes, it shows the one
/// that the column moves most.
fn curve(curve: &Curve, classes: &[String]) -> String {
    let size = |output: &usize| curve.points.iter().map(|own| own.effects[*output].abs()).sum();
    let output = (0..classes.len()).max_by(|a, b| f64::total_cmp(&size(a), &size(b))).unwrap_or(0);
    let effect = |point: &CurvePoint| point.effects[output];
    let class = classes.get(output).map(|class| format!(" on {}", name(class)));
    let caption = format!("The effect of {}{}.", name(&curve.column), class.unwrap_or_default());

    let number = |point: &CurvePoint| Some((point.value.as_f64()?, effect(point)));
    let line = Vec::from_iter(curve.points.iter().filter_map(number));
    if let [(first, _), .., (last, _)] = line[..] {
        let missing = curve.points.iter().find(|point| point.value.is_null());
        let missing = missing.map(|own| format!(" A missing value adds {}.", figure(effect(own))));
        let chart = Chart {
            reference: vec![(first, 0.0), (last, 0.0)],
            ..Chart::new(Axis::Plain("value"), Axis::Plain("effect"), line)
        };
        return chart.figure(&(caption + &missing.unwrap_or_default()));
    }
    let mut listed = Vec::from_iter(&curve.points);
    if listed.len() > LISTED_VALUES {
        listed.sort_by(|a, b| effect(b).abs().total_cmp(&effect(a).abs()));
        listed.truncate(LISTED_VALUES);
        listed.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
    }
    let rows = listed.iter().map(|own| (point_value(own), cells([figure(effect(own))])));
    let table = table("scores", [curve.column.as_str(), "effect"], rows);
    format!("<figure>{table}<figcaption>{caption}</figcaption></figure>")
}
