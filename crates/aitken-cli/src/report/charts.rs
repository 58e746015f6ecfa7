//! A line, with any bands around it, as SVG.

use std::error::Error;
use std::ops::Range;

use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

const INK: RGBColor = RGBColor(31, 95, 168);
const GRID: RGBColor = RGBColor(227, 231, 236);

type Points = Vec<(f64, f64)>;

/// A scale, with its name.
#[derive(Clone, Copy)]
pub(super) enum Axis {
    Plain(&'static str),
    Log(&'static str),
}

impl Axis {
    fn name(self) -> &'static str {
        let (Self::Plain(name) | Self::Log(name)) = self;
        name
    }

    fn shows(self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || matches!(self, Self::Plain(_)))
    }

    /// A range a little wider than the values.
    fn range(self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
        match self {
            Self::Log(_) => low / 1.2..high * 1.2,
            Self::Plain(_) => {
                let margin = ((high - low) / 30.0).max(high.abs() / 1e3).max(1e-30);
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
}

fn tick(value: &f64) -> String {
    // Six digits hide the error of the arithmetic that placed the tick.
    let value: f64 = format!("{value:.5e}").parse().unwrap_or(*value);
    match value.abs() {
        0.0 | 1e-3..1e6 => value.to_string(),
        _ => format!("{value:e}"),
    }
}

impl Chart {
    /// The chart with its caption, or nothing if it has no point to show.
    pub fn figure(mut self, caption: &str) -> String {
        for points in self.bands.iter_mut().flatten().chain([&mut self.line]) {
            points.retain(|&(x, y)| self.x.shows(x) && self.y.shows(y));
        }
        if self.line.is_empty() {
            return String::new();
        }
        let points = || self.bands.iter().flatten().flatten().chain(&self.line);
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
            Ok(()) => format!("<p>{caption}</p>\n{svg}"),
            Err(error) => {
                format!("<p>The chart could not be drawn: {}</p>", super::text(&error.to_string()))
            }
        }
    }

    fn draw<X, Y>(&self, x: X, y: Y, svg: &mut String) -> Result<(), Box<dyn Error>>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let area = SVGBackend::with_string(svg, (800, 300)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(10).margin_right(30).x_label_area_size(45).y_label_area_size(80);
        let mut chart = builder.build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .x_desc(self.x.name())
            .y_desc(self.y.name())
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .label_style(("sans-serif", 16))
            .bold_line_style(GRID)
            .max_light_lines(0)
            .draw()?;
        chart.draw_series(self.bands.iter().map(|[lower, upper]| {
            let outline: Points = lower.iter().chain(upper.iter().rev()).copied().collect();
            Polygon::new(outline, INK.mix(0.15))
        }))?;
        let radius = if self.line.len() < 100 { 2 } else { 0 };
        let line = LineSeries::new(self.line.iter().copied(), INK.stroke_width(2));
        chart.draw_series(line.point_size(radius))?;
        Ok(area.present()?)
    }
}
