//! A line or a cloud of points, as SVG.

use std::error::Error;
use std::ops::Range;

use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::html::text;
use crate::show::with_digits;

const INK: RGBColor = RGBColor(31, 95, 168);
const GRID: RGBColor = RGBColor(227, 231, 236);
const REFERENCE: RGBColor = RGBColor(150, 158, 168);
const MARK: RGBColor = RGBColor(214, 69, 48);

/// The page scales a chart to its column. At this size, its text stays legible on a phone.
const SIZE: (u32, u32) = (480, 340);

type Points = Vec<(f64, f64)>;

/// A scale, with its name.
#[derive(Clone, Copy)]
pub(super) enum Axis {
    Plain(&'static str),
    Log(&'static str),
    /// From 0 to 1, whatever the values.
    Share(&'static str),
}

impl Axis {
    fn name(self) -> &'static str {
        let (Self::Plain(name) | Self::Log(name) | Self::Share(name)) = self;
        name
    }

    fn shows(self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !matches!(self, Self::Log(_)))
    }

    /// A range a little wider than the values.
    fn range(self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
        match self {
            Self::Log(_) => low / 1.2..high * 1.2,
            Self::Share(_) => -0.02..1.02,
            Self::Plain(_) if low == high => low - low.abs().max(1.0)..high + high.abs().max(1.0),
            Self::Plain(_) => {
                // Ticks cannot be placed in a range that is too narrow for the digits of a float.
                let margin = ((high - low) / 30.0).max(high.abs() / 1e12).max(1e-30);
                low - margin..high + margin
            }
        }
    }
}

pub(super) struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub line: Points,
    /// The lower and upper edge of each.
    pub bands: Vec<[Points; 2]>,
    pub dots: Points,
    /// A grey line to compare with, and one point that stands out.
    pub reference: Points,
    pub mark: Option<(f64, f64)>,
}

/// A tick this near zero, as a share of its plain axis, is zero with a rounding error.
const NEAR_ZERO: f64 = 1e-9;

fn tick(value: f64, axis: Axis, range: Range<f64>) -> String {
    if !matches!(axis, Axis::Log(_)) && value.abs() < NEAR_ZERO * (range.end - range.start) {
        return "0".to_owned();
    }
    // Thirteen digits hide the error of the arithmetic that placed the tick.
    let value = with_digits(value, 13);
    match value.abs() {
        1e-3..1e6 => value.to_string(),
        _ => format!("{value:e}"),
    }
}

impl Chart {
    pub fn new(x: Axis, y: Axis, line: Points) -> Self {
        Self { x, y, line, bands: Vec::new(), dots: Vec::new(), reference: Vec::new(), mark: None }
    }

    /// The chart with its caption, which is HTML, or nothing if it has no point to show.
    pub fn figure(mut self, caption: &str) -> String {
        for points in self.bands.iter_mut().flatten().chain([&mut self.line, &mut self.dots]) {
            points.retain(|&(x, y)| self.x.shows(x) && self.y.shows(y));
        }
        if self.line.is_empty() && self.dots.is_empty() {
            return String::new();
        }
        let points = || {
            self.bands.iter().flatten().chain([&self.line, &self.dots, &self.reference]).flatten()
        };
        let (x, y) = (self.x.range(points().map(|p| p.0)), self.y.range(points().map(|p| p.1)));
        // Less than a power of ten would leave a logarithmic scale with few ticks.
        let is_log = |axis, range: &Range<f64>| {
            matches!(axis, Axis::Log(_)) && range.end > 10.0 * range.start
        };
        let mut svg = String::new();
        let drawn = match (is_log(self.x, &x), is_log(self.y, &y)) {
            (true, true) => self.draw(x.log_scale(), y.log_scale(), &mut svg),
            (true, false) => self.draw(x.log_scale(), y, &mut svg),
            (false, true) => self.draw(x, y.log_scale(), &mut svg),
            (false, false) => self.draw(x, y, &mut svg),
        };
        match drawn {
            Ok(()) => format!("<figure>{svg}<figcaption>{caption}</figcaption></figure>"),
            Err(error) => {
                format!("<p>The chart could not be drawn: {}</p>", text(&error.to_string()))
            }
        }
    }

    fn draw<X, Y>(&self, x: X, y: Y, svg: &mut String) -> Result<(), Box<dyn Error>>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(10).margin_right(25).x_label_area_size(45).y_label_area_size(80);
        let mut chart = builder.build_cartesian_2d(x, y)?;
        let (x_range, y_range) = (chart.x_range(), chart.y_range());
        chart
            .configure_mesh()
            .x_desc(self.x.name())
            .y_desc(self.y.name())
            .x_labels(6)
            .y_labels(6)
            .x_label_formatter(&|&value| tick(value, self.x, x_range.clone()))
            .y_label_formatter(&|&value| tick(value, self.y, y_range.clone()))
            .label_style(("sans-serif", 16))
            .bold_line_style(GRID)
            .max_light_lines(0)
            .draw()?;
        chart.draw_series(self.bands.iter().map(|[lower, upper]| {
            let outline: Points = lower.iter().chain(upper.iter().rev()).copied().collect();
            Polygon::new(outline, INK.mix(0.15))
        }))?;
        chart.draw_series(LineSeries::new(
            self.reference.iter().copied(),
            REFERENCE.stroke_width(2),
        ))?;
        chart
            .draw_series(self.dots.iter().map(|&dot| Circle::new(dot, 2, INK.mix(0.4).filled())))?;
        let radius = if self.line.len() < 50 { 2 } else { 0 };
        let line = LineSeries::new(self.line.iter().copied(), INK.stroke_width(2));
        chart.draw_series(line.point_size(radius))?;
        chart.draw_series(self.mark.map(|mark| Circle::new(mark, 6, MARK.filled())))?;
        Ok(area.present()?)
    }
}
