//! Pictures that lay themselves out: one interface's flow, and the whole warehouse.

mod flow;
mod fold;
mod layout;
mod star;
mod svg;
mod text;
mod warehouse;

use crate::api::Status;
use crate::flow::Node;
use crate::project::Object;

pub use flow::flow;
pub use layout::GridPoint;
pub use star::{facts, star};
pub use warehouse::warehouse;

const PADDING: i32 = 10;
const HEADER: i32 = 30;
const LINE: i32 = 18;
const WIDTHS: (i32, i32) = (96, 230);

/// Lengths are in pixels, from the top left corner.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagram {
    pub title: String,
    pub boxes: Vec<Block>,
    pub edges: Vec<Edge>,
    pub width: i32,
    pub height: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub kind: BlockKind,
    pub title: String,
    /// Whole: they are cut to fit only when drawn.
    pub lines: Vec<String>,
    pub status: Option<Status>,
    /// An error in the design, or the one that failed the run.
    pub error: Option<String>,
    pub node: Option<Node>,
    pub object: Option<Object>,
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Source,
    /// What runs in a source database.
    Pushed,
    Step,
    Join,
    Lookup,
    Filter,
    Group,
    Mapping,
    Combine,
    Work,
    Checks,
    Rejects,
    Write,
    Target,
    Interface,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    /// An index into the diagram's boxes, as is `to`.
    pub from: usize,
    pub to: usize,
    pub points: Vec<GridPoint>,
    /// `to` looks rows up in `from`.
    pub is_lookup: bool,
}

impl Block {
    fn new(kind: BlockKind, title: impl Into<String>, lines: impl IntoIterator<Item = String>) -> Self {
        let (title, lines) = (title.into(), lines.into_iter().collect());
        Self {
            kind,
            title,
            lines,
            status: None,
            error: None,
            node: None,
            object: None,
            x: 0,
            y: 0,
            width: 0,
            height: 0,
        }
    }

    fn size(&self) -> GridPoint {
        let rows = svg::rows(self);
        let widest = rows.iter().map(|(row, _)| text::width(row, text::SMALL)).max().unwrap_or(0);
        let width = widest.max(text::width(&svg::heading(self), text::BOLD)) + 2 * PADDING;
        let body = if rows.is_empty() { 0 } else { rows.len() as i32 * LINE + PADDING };
        [width.clamp(WIDTHS.0, WIDTHS.1), HEADER + body]
    }
}

/// A diagram before its layout.
#[derive(Default)]
struct Sketch {
    boxes: Vec<Block>,
    edges: Vec<(usize, usize)>,
}

impl Sketch {
    fn add(&mut self, block: Block, inputs: impl IntoIterator<Item = usize>) -> usize {
        let index = self.boxes.len();
        self.boxes.push(block);
        self.edges.extend(inputs.into_iter().map(|input| (input, index)));
        index
    }

    /// With a `room`, it spreads out to fill that.
    fn lay_out(self, title: String, room: Option<GridPoint>) -> Diagram {
        let Self { mut boxes, edges } = self;
        let sizes: Vec<_> = boxes.iter().map(Block::size).collect();
        let placed =
            room.map_or_else(|| layout::place(&sizes, &edges, layout::GAP), |room| layout::fill(&sizes, &edges, room));
        for (block, frame) in boxes.iter_mut().zip(placed.frames) {
            [block.x, block.y, block.width, block.height] = frame;
        }
        let edges = edges.into_iter().zip(placed.routes).map(|((from, to), points)| Edge {
            from,
            to,
            points,
            is_lookup: false,
        });
        Diagram { title, boxes, edges: edges.collect(), width: placed.size[0], height: placed.size[1] }
    }
}
