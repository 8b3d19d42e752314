//! Where things go that the user hasn't placed, or has placed on top of something.

use super::scene::PILL_GAP;
use super::{Point, Rect};

/// Leaves room on the left for the joins of sources that stand above each other.
const FIRST: Point = Point::new(130.0, 22.0);
/// A join's pill fits between two columns of sources.
const COLUMN_GAP: f64 = 190.0;
const TARGET_GAP: f64 = 140.0;
pub const LOOKUP_GAP: f64 = 50.0;
const ROW_GAP: f64 = 44.0;
/// Below a long source's wires, a lookup would be out of sight.
const LOWEST_LOOKUP: f64 = 300.0;
const TARGET_X: f64 = 570.0;

/// The free place nearest to `wanted` that keeps `gap` from all that is `taken`.
pub fn settle(wanted: Rect, taken: &[Rect], gap: f64) -> Rect {
    let is_free = |rect: &Rect| !taken.iter().any(|other| other.grown(gap - 1.0).overlaps(*rect));
    if is_free(&wanted) {
        return wanted;
    }
    let Point { x, y } = wanted.at;
    let beside = taken.iter().map(|other| other.grown(gap)).flat_map(|other| {
        let (before, after) = (other.at - wanted.size, other.end());
        [Point::new(x, after.y), Point::new(after.x, y), Point::new(before.x, y), Point::new(x, before.y)]
    });
    let distance = |rect: &Rect| (rect.at - wanted.at).length();
    let free = beside.map(|at| Rect { at, ..wanted }).filter(is_free);
    free.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(wanted)
}

/// A place for a pill near `wanted` that is off the cards, and off the wires too if there is such a place.
pub fn clear(wanted: Rect, cards: &[Rect], strokes: &[Rect]) -> Rect {
    let around = wanted.grown(170.0);
    let taken = cards.iter().map(|card| card.grown(PILL_GAP)).chain(strokes.iter().map(|stroke| stroke.grown(2.0)));
    let taken: Vec<Rect> = taken.filter(|rect| rect.overlaps(around)).collect();
    let grid = (-3..=3).flat_map(|x| (-9..=9).map(move |y| (x * 30, y * 16)));
    let mut steps: Vec<(i32, i32)> = grid.collect();
    steps.sort_unstable_by_key(|(x, y)| (2 * x * x + y * y, *x, *y));
    let mut places = steps.into_iter().map(|(x, y)| wanted.moved(Point::new(x.into(), y.into())));
    let free = places.find(|place| !taken.iter().any(|other| other.overlaps(*place)));
    free.unwrap_or_else(|| settle(wanted, cards, PILL_GAP))
}

/// Stacks sources in columns, in a block about as high as it is wide.
pub fn sources(sizes: &[Point]) -> Vec<Point> {
    let area: f64 = sizes.iter().map(|size| (size.x + COLUMN_GAP) * (size.y + ROW_GAP)).sum();
    let (bottom, mut next) = (area.sqrt().max(520.0), FIRST);
    let place = |size: &Point| {
        if next.y > FIRST.y && next.y + size.y > bottom {
            next = Point::new(next.x + size.x + COLUMN_GAP, FIRST.y);
        }
        let at = next;
        next.y += size.y + ROW_GAP;
        at
    };
    sizes.iter().map(place).collect()
}

/// The first lookup's corner: after the sources, and below the wires that go from them straight to the target.
pub fn lookups(sources: &[Rect], target_height: f64) -> Point {
    let right = sources.iter().map(|rect| rect.end().x).fold(FIRST.x, f64::max);
    let first = sources.first().map_or(Rect { at: FIRST, ..Rect::default() }, |rect| *rect);
    let height = sources.iter().map(|rect| rect.end().y - first.at.y).fold(0.0, f64::max);
    let below = ((height + target_height) / 2.0).max(height - 60.0);
    Point::new(right + LOOKUP_GAP, first.at.y + below.min(LOWEST_LOOKUP) + 20.0)
}

/// Lookups leave the wires room to bend already.
pub fn target(sources: &[Rect], has_lookups: bool) -> Point {
    let gap = if has_lookups { LOOKUP_GAP } else { TARGET_GAP };
    Point::new(sources.iter().map(|rect| rect.end().x + gap).fold(TARGET_X, f64::max), FIRST.y + 40.0)
}

/// The centre of a join between these rows: between them, or to the left if one stands above the other.
pub fn join(a: Rect, b: Rect) -> Point {
    let middle = (a.centre() + b.centre()).scaled(0.5);
    let is_stacked = a.at.x < b.end().x && b.at.x < a.end().x;
    if is_stacked { Point::new(a.at.x.min(b.at.x) - 30.0, middle.y) } else { middle }
}
