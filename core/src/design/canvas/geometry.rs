//! Points, rectangles, curves, and the window onto them.

use std::ops::{Add, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    pub const fn new(x: f64, y: f64) -> Self {
        Self { x, y }
    }

    pub fn length(self) -> f64 {
        self.x.hypot(self.y)
    }

    pub fn rounded(self) -> [i32; 2] {
        [self.x.round() as i32, self.y.round() as i32]
    }

    #[must_use]
    pub fn scaled(self, by: f64) -> Self {
        Self::new(self.x * by, self.y * by)
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    /// The top left corner.
    pub at: Point,
    pub size: Point,
}

impl Rect {
    /// With these as opposite corners.
    pub fn spanning(a: Point, b: Point) -> Self {
        Self { at: a, size: Point::default() }.union(Self { at: b, size: Point::default() })
    }

    /// How fast to pan for a pointer near the edge: up to 1 each way, towards the middle.
    pub fn push(self, pointer: Point) -> Point {
        const EDGE: f64 = 28.0;
        let depth = |distance: f64| (1.0 - distance / EDGE).clamp(0.0, 1.0);
        let (before, after) = (pointer - self.at, self.end() - pointer);
        let push = Point::new(depth(before.x) - depth(after.x), depth(before.y) - depth(after.y));
        if self.grown(EDGE).contains(pointer) { push } else { Point::default() }
    }

    pub fn end(self) -> Point {
        self.at + self.size
    }

    pub fn centre(self) -> Point {
        self.at + self.size.scaled(0.5)
    }

    #[must_use]
    pub fn moved(self, by: Point) -> Self {
        Self { at: self.at + by, ..self }
    }

    #[must_use]
    pub fn grown(self, by: f64) -> Self {
        Self { at: self.at - Point::new(by, by), size: self.size + Point::new(by, by).scaled(2.0) }
    }

    pub fn contains(self, point: Point) -> bool {
        (self.at.x..=self.end().x).contains(&point.x) && (self.at.y..=self.end().y).contains(&point.y)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (a, b) = (other.end() - self.at, self.end() - other.at);
        a.x > 0.0 && a.y > 0.0 && b.x > 0.0 && b.y > 0.0
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        let at = Point::new(self.at.x.min(other.at.x), self.at.y.min(other.at.y));
        Self { at, size: Point::new(self.end().x.max(other.end().x), self.end().y.max(other.end().y)) - at }
    }

    /// Just off the middle of the left or right edge, whichever faces `x`, and that direction as -1 or 1.
    fn port(self, x: f64) -> (Point, f64) {
        let side = if x < self.centre().x { -1.0 } else { 1.0 };
        (self.centre() + Point::new(side * (self.size.x / 2.0 + 3.0), 0.0), side)
    }
}

/// A cubic Bézier curve.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Curve(pub [Point; 4]);

impl Curve {
    /// From the side of one row to the side of another.
    pub fn between(from: Rect, to: Rect) -> Self {
        let ((start, out), (end, back)) = (from.port(to.centre().x), to.port(from.centre().x));
        let reach = ((end.x - start.x).abs() / 2.0).max(30.0);
        Self([start, start + Point::new(out * reach, 0.0), end + Point::new(back * reach, 0.0), end])
    }

    /// From the side of a row to the middle of a pill, which covers its end.
    pub fn to_pill(from: Rect, pill: Rect) -> Self {
        let end = pill.centre();
        let (start, out) = from.port(end.x);
        let bend = if (end.x - start.x) * out > 12.0 { end.x } else { start.x + out * 40.0 };
        Self([start, Point::new(bend, start.y), Point::new(bend, (start.y + end.y) / 2.0), end])
    }

    /// Small rectangles that together cover the curve.
    pub fn strokes(self) -> impl Iterator<Item = Rect> {
        const PIECES: u8 = 16;
        let at = move |piece: u8| {
            let ([a, b, c, d], t) = (self.0, f64::from(piece) / f64::from(PIECES));
            let u = 1.0 - t;
            a.scaled(u * u * u) + b.scaled(3.0 * u * u * t) + c.scaled(3.0 * u * t * t) + d.scaled(t * t * t)
        };
        (0..PIECES).map(move |piece| Rect::spanning(at(piece), at(piece + 1)))
    }

    /// The `d` of an SVG path with no length at each end, which round caps draw as dots.
    pub fn ends(self) -> String {
        [self.0[0], self.0[3]].map(|point| format!("M{:.0} {:.0}h0", point.x, point.y)).concat()
    }

    /// The `d` of an SVG path.
    pub fn path(self) -> String {
        let [a, b, c, d] = self.0.map(|point| format!("{:.0} {:.0}", point.x, point.y));
        format!("M{a}C{b} {c} {d}")
    }
}

/// A point of the scene is drawn at `point * zoom + offset` from the canvas's corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    pub offset: Point,
    pub zoom: f64,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { offset: Point::default(), zoom: 1.0 }
    }
}

const MARGIN: f64 = 16.0;
/// Text keeps its size on the screen as the boxes shrink, and below this it no longer fits their rows.
const SMALLEST_ZOOM: f64 = 0.58;

impl Viewport {
    pub fn to_scene(self, point: Point) -> Point {
        (point - self.offset).scaled(1.0 / self.zoom)
    }

    /// What is under `around` stays there.
    #[must_use]
    pub fn zoomed(self, by: f64, around: Point) -> Self {
        let zoom = (self.zoom * by).clamp(SMALLEST_ZOOM, 2.0);
        Self { offset: around - self.to_scene(around).scaled(zoom), zoom }
    }

    /// What is too high to fit at all is fitted to the width alone, to be scrolled.
    pub fn fit(bounds: Rect, canvas: Point) -> Self {
        let room = canvas - Point::new(MARGIN, MARGIN).scaled(2.0);
        let (across, down) = (room.x / bounds.size.x.max(1.0), room.y / bounds.size.y.max(1.0));
        let zoom = (if down < SMALLEST_ZOOM { across } else { across.min(down) }).clamp(SMALLEST_ZOOM, 1.0);
        let spare = (canvas - bounds.size.scaled(zoom)).scaled(0.5);
        Self { offset: Point::new(spare.x.max(MARGIN), spare.y.max(MARGIN)) - bounds.at.scaled(zoom), zoom }
    }

    pub fn shows(self, rect: Rect, canvas: Point) -> bool {
        let seen = Rect { at: self.to_scene(Point::default()), size: canvas.scaled(1.0 / self.zoom) };
        seen.contains(rect.at) && seen.contains(rect.end())
    }

    /// Pans no further than it must for the rectangle to be in view, clear of the hint at the bottom.
    #[must_use]
    pub fn revealing(self, rect: Rect, canvas: Point) -> Self {
        let [at, end] = [rect.at, rect.end()].map(|point| point.scaled(self.zoom) + self.offset);
        let by = |at: f64, end: f64, room: f64| (room - end).min(0.0).max(MARGIN - at);
        let by = Point::new(by(at.x, end.x, canvas.x - MARGIN), by(at.y, end.y, canvas.y - 3.0 * MARGIN));
        Self { offset: self.offset + by, ..self }
    }

    /// Stays if all is in view. Else it shows all, or where that is too much, at least the top of `newest`.
    #[must_use]
    pub fn keeping(self, bounds: Rect, newest: Rect, canvas: Point) -> Self {
        let fitted = Self::fit(bounds, canvas);
        let top = Rect { size: Point::new(newest.size.x, newest.size.y.min(100.0)), ..newest };
        if self.shows(bounds, canvas) {
            self
        } else if fitted.shows(bounds, canvas) {
            fitted
        } else if self.shows(top, canvas) {
            self
        } else {
            Self { offset: canvas.scaled(0.5) - top.centre().scaled(self.zoom), ..self }
        }
    }
}
