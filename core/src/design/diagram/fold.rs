//! Breaks a long diagram into rows, as a line of text is broken.

use super::layout::MARGIN;
use super::{Diagram, Edge};

/// Above each later row, for the edge that returns to its start.
const BETWEEN: i32 = 2 * MARGIN;

/// Where it can break may take more rows than its width does.
const MORE_ROWS: i32 = 3;

impl Diagram {
    /// In the fewest rows, of about equal length, that would be `room` wide. It breaks only where one edge passes.
    #[must_use]
    pub fn folded(self, room: i32) -> Self {
        let fewest = (self.width + room - 1) / room;
        let mut tries: Vec<Self> = (fewest..fewest + MORE_ROWS).map(|rows| self.clone().in_rows(rows)).collect();
        tries.sort_by_key(|it| it.width.max(room));
        tries.into_iter().next().unwrap_or(self)
    }

    fn in_rows(mut self, rows: i32) -> Self {
        let possible: Vec<i32> = self.boxes.iter().map(|block| block.x).filter(|x| self.can_break_before(*x)).collect();
        let nearest = |row: i32| possible.iter().copied().min_by_key(|x| (x - self.width * row / rows).abs());
        let mut breaks: Vec<i32> = (1..rows).filter_map(nearest).collect();
        breaks.dedup();
        let row_of = |x: i32| breaks.partition_point(|start| *start <= x);

        // How far each row moves, and where its top is then.
        let (mut moves, mut top) = (Vec::new(), MARGIN);
        for (row, left) in [2 * MARGIN].iter().chain(&breaks).enumerate() {
            let corners = self.boxes.iter().flat_map(|it| [[it.x, it.y], [it.x, it.y + it.height]]);
            let points = corners.chain(self.edges.iter().flat_map(|edge| edge.points.iter().copied()));
            let heights = points.filter(|[x, _]| row_of(*x) == row).map(|[_, y]| y);
            let (highest, lowest) = (heights.clone().min().unwrap_or(0), heights.max().unwrap_or(0));
            moves.push(([2 * MARGIN - left, top - highest], top));
            top += lowest - highest + BETWEEN;
        }
        let moved = |[x, y]: [i32; 2]| [x + moves[row_of(x)].0[0], y + moves[row_of(x)].0[1]];

        for Edge { points, .. } in &mut self.edges {
            *points = match points[..] {
                [from, to] if row_of(from[0]) < row_of(to[0]) => {
                    let (lane, [x0, y0], [x, y]) = (moves[row_of(to[0])].1 - BETWEEN / 2, moved(from), moved(to));
                    let (right, left) = (x0 + MARGIN, x - MARGIN);
                    vec![[x0, y0], [right, y0], [right, lane], [left, lane], [left, y], [x, y]]
                }
                _ => points.iter().copied().map(moved).collect(),
            };
        }
        self.boxes.iter_mut().for_each(|block| [block.x, block.y] = moved([block.x, block.y]));
        if !breaks.is_empty() {
            self.width = self.boxes.iter().map(|block| block.x + block.width).max().unwrap_or(0) + 2 * MARGIN;
            self.height = top - BETWEEN + MARGIN;
        }
        self
    }

    fn can_break_before(&self, x: i32) -> bool {
        let mut passing = self.edges.iter().filter(|it| (self.boxes[it.from].x < x) != (self.boxes[it.to].x < x));
        let is_plain = |edge: &Edge| matches!(edge.points[..], [from, to] if from[0] < to[0]);
        passing.next().is_some_and(is_plain)
            && passing.next().is_none()
            && self.boxes.iter().all(|block| block.x >= x || block.x + block.width < x)
    }
}
