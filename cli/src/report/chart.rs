//! Draws the report's charts as SVG. Only figures go into a drawing; names go through the template.

use anyhow::Result;
use plotters::{coord::types::RangedCoordf64, prelude::*};

use crate::timeline::Point;

/// Each chart is drawn at each of these widths. The page shows the widest that it need not shrink, so that
/// the text keeps a readable size.
pub const WIDTHS: [u32; 4] = [288, 400, 600, 860];
/// The plot starts this far from the left and ends this far from the right.
pub const MARGINS: [u32; 2] = [62, 22];

// The style sheet replaces each of these by a colour of the light or the dark theme.
const INK: RGBColor = RGBColor(0, 0, 1);
const GRID: RGBColor = RGBColor(0, 0, 2);
const LIVE: RGBColor = RGBColor(0, 0, 3);
const USED: RGBColor = RGBColor(0, 0, 4);
const BUDGET: RGBColor = RGBColor(0, 0, 5);
const MARK: RGBColor = RGBColor(0, 0, 6);
const ALARM: RGBColor = RGBColor(0, 0, 7);

pub struct Chart {
    /// One for each of `WIDTHS`.
    pub drawings: Vec<String>,
    /// Side by side, these cover the plot.
    pub zones: Vec<Zone>,
}

/// A strip that shows a tip when it is pointed at, or chosen by keyboard.
pub struct Zone {
    pub weight: u64,
    pub tip: String,
}

/// Ticks fall on round numbers of `unit`.
pub struct Axis<'a> {
    pub end: u64,
    pub unit: u64,
    pub label: &'a dyn Fn(f64) -> String,
}

impl Axis<'_> {
    fn scale(&self, value: u64) -> f64 {
        value as f64 / self.unit as f64
    }
}

type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

fn draw(
    height: u32,
    x_range: std::ops::Range<f64>,
    x_label: &dyn Fn(f64) -> String,
    y: &Axis,
    series: impl Fn(&mut Plot) -> Result<()>,
) -> Result<Vec<String>> {
    let draw_at = |&width: &u32| {
        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
            let mut plot = ChartBuilder::on(&area)
                .margin_top(10)
                .margin_right(MARGINS[1])
                .y_label_area_size(MARGINS[0])
                .x_label_area_size(26)
                .build_cartesian_2d(x_range.clone(), 0.0..y.scale(y.end.max(1)) * 1.08)?;
            plot.configure_mesh()
                .disable_x_mesh()
                .max_light_lines(0)
                .bold_line_style(GRID)
                .axis_style(GRID)
                .label_style(("sans-serif", 15).into_font().color(&INK))
                .x_labels(width as usize / 64)
                .y_labels(6)
                .x_label_formatter(&|&value| x_label(value))
                .y_label_formatter(&|&value| (y.label)(value))
                .draw()?;
            series(&mut plot)?;
            area.present()?;
        }
        Ok(svg)
    };
    WIDTHS.iter().map(draw_at).collect()
}

/// Used and live bytes, the budget, a mark wherever compactions ended, and a bar at the end of a run that failed.
pub fn memory(
    points: &[Point],
    budget: Option<u64>,
    failed: bool,
    x: &Axis,
    y: &Axis,
) -> Result<Vec<String>> {
    let end = x.scale(x.end.max(1));
    draw(280, 0.0..end, x.label, y, |plot| {
        // A point stands for the interval that it ends.
        let steps = |bytes: fn(&Point) -> u64| {
            let starts = [0].into_iter().chain(points.iter().map(|point| point.at));
            starts.zip(points).flat_map(move |(start, point)| {
                [start, point.at].map(|at| (x.scale(at), y.scale(bytes(point))))
            })
        };
        plot.draw_series(AreaSeries::new(steps(|point| point.used_bytes), 0.0, USED))?;
        plot.draw_series(AreaSeries::new(steps(|point| point.live_bytes), 0.0, LIVE))?;
        if let Some(budget) = budget {
            let line = [(0.0, y.scale(budget)), (end, y.scale(budget))];
            plot.draw_series(DashedLineSeries::new(line, 7, 4, BUDGET.stroke_width(2)))?;
        }
        let top = y.scale(y.end.max(1)) * 1.055;
        if failed {
            plot.draw_series(LineSeries::new([(end, 0.0), (end, top)], ALARM.stroke_width(4)))?;
        }
        for (before, point) in [&Point::default()].into_iter().chain(points).zip(points) {
            let place = (x.scale(point.at), top);
            if point.forced_compactions > before.forced_compactions {
                plot.draw_series([Cross::new(place, 4, MARK.stroke_width(2))])?;
            } else if point.compactions > before.compactions {
                plot.draw_series([Circle::new(place, 2, MARK.filled())])?;
            }
        }
        Ok(())
    })
}

/// A bar for each count. `label` names the bar with that index.
pub fn bars(counts: &[u64], label: &dyn Fn(usize) -> String, y: &Axis) -> Result<Vec<String>> {
    let x_label =
        |x: f64| if (x - x.round()).abs() < 1e-6 { label(x.round() as usize) } else { String::new() };
    draw(190, -0.5..counts.len() as f64 - 0.5, &x_label, y, |plot| {
        // A bar that would be too low to see is drawn two pixels high.
        let bar = |(index, &count): (usize, &u64)| {
            let height = y.scale(count).max(y.scale(y.end) / 70.0);
            Rectangle::new([(index as f64 - 0.42, 0.0), (index as f64 + 0.42, height)], LIVE.filled())
        };
        plot.draw_series(counts.iter().enumerate().filter(|(_, count)| **count > 0).map(bar))?;
        Ok(())
    })
}
