//! The comparison with the peers, as bars.

use std::path::Path;

use anyhow::{Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 760;
const TITLE_HEIGHT: i32 = 44;
const BAR_HEIGHT: i32 = 24;
const NAME_WIDTH: i32 = 190;
const LONGEST_BAR: f64 = 480.0;
const OWN: RGBColor = RGBColor(9, 105, 218);
const PEER: RGBColor = RGBColor(160, 168, 177);
const INK: RGBColor = RGBColor(31, 35, 40);

/// Figures in one unit, on a scale that starts at zero.
pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) decimals: usize,
    pub(crate) bars: Vec<(String, f64)>,
}

impl Panel {
    fn height(&self) -> i32 {
        TITLE_HEIGHT + BAR_HEIGHT * self.bars.len() as i32
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
        let font = |size: i32, side| {
            ("sans-serif", size).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
        };
        area.draw_text(&self.title, &font(20, HPos::Left), (16, TITLE_HEIGHT - 18))?;
        let greatest = self.bars.iter().map(|(_, figure)| *figure).fold(0.0, f64::max);
        for (row, (name, figure)) in (0..).zip(&self.bars) {
            let middle = TITLE_HEIGHT + BAR_HEIGHT * row + BAR_HEIGHT / 2;
            let end = NAME_WIDTH + (LONGEST_BAR * figure.max(0.0) / greatest) as i32;
            let colour = if name.starts_with("deedlog") { OWN } else { PEER };
            let corners = [(NAME_WIDTH, middle - 9), (end, middle + 9)];
            area.draw(&Rectangle::new(corners, colour.filled()))?;
            area.draw_text(name, &font(17, HPos::Right), (NAME_WIDTH - 8, middle))?;
            let figure = format!("{figure:.*}", self.decimals);
            area.draw_text(&figure, &font(17, HPos::Left), (end + 6, middle))?;
        }
        Ok(())
    }
}

pub(crate) fn write(file: &Path, panels: &[Panel]) -> Result<()> {
    ensure!(!panels.is_empty(), "only appends and calls have figures to plot");
    let height = panels.iter().map(Panel::height).sum::<i32>() + 16;
    let page = SVGBackend::new(file, (WIDTH, height as u32)).into_drawing_area();
    // With a ground of its own, it reads the same on a light page and a dark one.
    page.fill(&WHITE)?;
    let mut rest = page.clone();
    for panel in panels {
        let (area, below) = rest.split_vertically(panel.height());
        panel.draw(&area)?;
        rest = below;
    }
    Ok(page.present()?)
}
