//! A diagram as SVG, for the page and for export alike.

use serde::Serialize;

use super::text::{BOLD, SMALL, cut, escaped};
use super::{Block, BlockKind, Diagram, Edge, HEADER, LINE, PADDING};
use crate::api::Status;

/// The name of one of the page's tokens, and its colour in the light theme.
type Colour = (&'static str, &'static str);

const INK: Colour = ("ink", "#1b2130");
const SOFT: Colour = ("soft", "#5d6679");
const RULE: Colour = ("line", "#dfe3ea");
const PAPER: Colour = ("paper", "#fff");
const GROUND: Colour = ("ground", "#f6f7fa");
const WIRE: Colour = ("wire", "#a9b1c2");
const ACCENT: Colour = ("accent", "#3451d1");
const TINT: Colour = ("tint", "#ebefff");
const JOIN: Colour = ("join", "#0b7a6b");
const FILTER: Colour = ("filter", "#a15c00");
const LOOKUP: Colour = ("lookup", "#7a3fc0");
const LOOKUP_TINT: Colour = ("lookup-tint", "#f5eefd");
const OK: Colour = ("ok", "#17753d");
const ERROR: Colour = ("error", "#b82828");
const ERROR_TINT: Colour = ("error-tint", "#fdecec");

const MAX_LINES: usize = 6;

impl Diagram {
    pub fn svg(&self) -> String {
        self.linked_svg(|_| None)
    }

    /// Each box for which `href` gives an address is a link to it.
    pub fn linked_svg(&self, href: impl Fn(&Block) -> Option<String>) -> String {
        let (width, height, title) = (self.width, self.height, escaped(&self.title));
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"group\" aria-label=\"{title}\" \
             font-family=\"Inter, system-ui, sans-serif\" font-size=\"12\">\n\
             <rect width=\"{width}\" height=\"{height}\" {}/>\n<g fill=\"none\" stroke-width=\"1.5\" {}>\n",
            paint(&[("fill", GROUND)]),
            paint(&[("stroke", WIRE)]),
        );
        svg.extend(self.edges.iter().map(|edge| self.wire(edge)));
        svg += "</g>\n";
        svg.extend(self.boxes.iter().map(|it| match href(it) {
            Some(href) => format!("<a href=\"{}\">{}</a>", escaped(&href), block(it)),
            None => block(it),
        }));
        svg + "</svg>\n"
    }

    fn wire(&self, edge: &Edge) -> String {
        let [[x, y], ..] = edge.points[..] else { return String::new() };
        let (mut path, mut tip) = (format!("M{x} {y}"), 0);
        for pair in edge.points.windows(2) {
            let ([x0, y0], [x, y]) = (pair[0], pair[1]);
            // The curve ends early, so that it enters the arrowhead level.
            tip = if x < x0 { -5 } else { 5 };
            let (bend, end) = ((x0 + x - tip) / 2, x - tip);
            path += &if y == y0 {
                format!("H{x}")
            } else if x == x0 {
                format!("V{y}")
            } else {
                format!("C{bend} {y0} {bend} {y} {end} {y}H{x}")
            };
        }
        let object = |index: usize| self.boxes.get(index).and_then(|block| block.object.as_ref());
        let ends = data("from", object(edge.from)) + &data("to", object(edge.to));
        let dashes =
            if edge.is_lookup { format!(" stroke=\"{}\" stroke-dasharray=\"5 3\"", LOOKUP.1) } else { String::new() };
        format!("<path{ends}{dashes} d=\"{path}m{} -3.5l{tip} 3.5l{0} 3.5\"/>\n", -tip)
    }
}

/// Programs that don't know CSS variables pass over the style, and use the attributes.
fn paint(colours: &[(&str, Colour)]) -> String {
    let plain: String = colours.iter().map(|(what, (_, light))| format!("{what}=\"{light}\" ")).collect();
    let themed: String =
        colours.iter().map(|(what, (name, light))| format!("{what}:var(--{name}, {light});")).collect();
    format!("{plain}style=\"{themed}\"")
}

fn data(name: &str, value: Option<&impl Serialize>) -> String {
    let json = value.and_then(|value| serde_json::to_string(value).ok());
    json.map(|json| format!(" data-{name}=\"{}\"", escaped(&json))).unwrap_or_default()
}

pub(super) fn heading(block: &Block) -> String {
    match block.kind {
        BlockKind::Join => format!("⋈ {}", block.title),
        BlockKind::Filter => format!("▽ {}", block.title),
        _ => block.title.clone(),
    }
}

/// What stands under the heading.
pub(super) fn rows(block: &Block) -> Vec<(String, Colour)> {
    let shown = if block.lines.len() > MAX_LINES { MAX_LINES - 1 } else { block.lines.len() };
    let more = (shown < block.lines.len()).then(|| format!("and {} more", block.lines.len() - shown));
    let lines = block.lines.iter().take(shown).cloned().chain(more).map(|line| (line, SOFT));
    let status = block.status.map(|status| {
        let (glyph, colour) = match status {
            Status::Waiting => ('○', SOFT),
            Status::Running => ('●', ACCENT),
            Status::Succeeded => ('✓', OK),
            Status::Warned => ('▲', FILTER),
            Status::Failed => ('✕', ERROR),
            Status::Skipped => ('–', SOFT),
            Status::Interrupted | Status::Cancelled => ('▲', FILTER),
        };
        (format!("{glyph} {}", status.word()), colour)
    });
    let glyph = if status.is_some() { "" } else { "✕ " };
    lines.chain(status).chain(block.error.iter().map(|error| (format!("{glyph}{error}"), ERROR))).collect()
}

fn block(block: &Block) -> String {
    let (border, band, ink) = match block.kind {
        _ if block.error.is_some() => (ERROR, ERROR_TINT, INK),
        BlockKind::Pushed => (SOFT, TINT, INK),
        BlockKind::Join | BlockKind::Combine => (JOIN, PAPER, JOIN),
        BlockKind::Filter | BlockKind::Rejects => (FILTER, PAPER, FILTER),
        BlockKind::Step | BlockKind::Group | BlockKind::Lookup => (LOOKUP, LOOKUP_TINT, INK),
        BlockKind::Target | BlockKind::Interface => (ACCENT, TINT, INK),
        BlockKind::Source | BlockKind::Mapping | BlockKind::Work | BlockKind::Checks | BlockKind::Write => {
            (RULE, PAPER, INK)
        }
    };
    let (Block { x, y, width, height, .. }, rows) = (block, rows(block));
    let whole: Vec<&str> = [&block.title].into_iter().chain(&block.lines).chain(&block.error).map(|s| &**s).collect();
    let mut svg = format!(
        "<g transform=\"translate({x} {y})\"{}{}><title>{}</title>\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" {}/>",
        data("node", block.node.as_ref()),
        data("object", block.object.as_ref()),
        escaped(&whole.join("\n")),
        paint(&[("fill", if rows.is_empty() { band } else { PAPER }), ("stroke", border)]),
    );
    if !rows.is_empty() {
        let (top, right) = (width - 16, width - 1);
        svg += &format!(
            "<path d=\"M.5 {HEADER}V8a7.5 7.5 0 0 1 7.5-7.5h{top}a7.5 7.5 0 0 1 7.5 7.5V{HEADER}z\" {}/>\
             <path d=\"M.5 {HEADER}h{right}\" {}/>",
            paint(&[("fill", band)]),
            paint(&[("stroke", RULE)]),
        );
    }
    let write = |text: &str, size: i32, y: i32, font: &str, colour: Colour| {
        let text = escaped(&cut(text, size, width - 2 * PADDING));
        format!("<text x=\"{PADDING}\" y=\"{y}\" {font}{}>{text}</text>", paint(&[("fill", colour)]))
    };
    svg += &write(&heading(block), BOLD, 20, "font-size=\"13\" font-weight=\"600\" ", ink);
    svg.extend((1..).zip(&rows).map(|(n, (row, colour))| write(row, SMALL, HEADER + n * LINE, "", *colour)));
    svg + "</g>\n"
}
