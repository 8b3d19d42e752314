//! Lays a directed graph out in layers, from left to right, in time that is about linear in its size.

use std::collections::BTreeMap;

pub type GridPoint = [i32; 2];

pub const MARGIN: i32 = 20;
/// Between layers, and between the boxes of a layer.
pub const GAP: GridPoint = [40, 18];
/// The least and the most that they become, to fill a room.
const GAPS: [GridPoint; 2] = [[22, 10], [200, 64]];
/// An edge over more layers than this passes behind the boxes. Lanes for all would make the work quadratic.
const MAX_LANE: usize = 32;
/// Odd, so that the last sweep lines inputs up with what they feed.
const SWEEPS: usize = 7;
const LOOSE_ROW_WIDTH: i32 = 900;

pub struct Placed {
    /// The x, y, width and height of each box. Those in one layer are made equally wide.
    pub frames: Vec<[i32; 4]>,
    pub routes: Vec<Vec<GridPoint>>,
    pub size: GridPoint,
}

/// A box, or the room that a long edge takes in a layer that it crosses.
#[derive(Clone, Default)]
struct LayerSlot {
    layer: usize,
    height: i32,
    middle: f64,
    /// In the layer before, and in the layer after with the number of the edge that leads there.
    neighbours: [Vec<(usize, usize)>; 2],
}

pub fn place(sizes: &[GridPoint], edges: &[(usize, usize)], gap: GridPoint) -> Placed {
    let layers = layers(sizes.len(), edges);
    let cell =
        |(size, layer): (&GridPoint, &usize)| LayerSlot { layer: *layer, height: size[1], ..LayerSlot::default() };
    let mut cells: Vec<LayerSlot> = sizes.iter().zip(&layers).map(cell).collect();
    let paths = thread(&mut cells, edges);

    let mut widths = vec![0; layers.iter().max().map_or(0, |last| last + 1)];
    let (loose, parts): (Vec<_>, Vec<_>) = parts(&cells).into_iter().partition(|part| part.len() == 1);
    for &index in parts.iter().flatten().filter(|index| **index < sizes.len()) {
        widths[layers[index]] = widths[layers[index]].max(sizes[index][0]);
    }
    let advance = |x: &mut i32, width: &i32| Some(std::mem::replace(x, *x + width + gap[0]));
    let lefts: Vec<i32> = widths.iter().scan(MARGIN, advance).collect();
    let top = parts.iter().fold(MARGIN, |top, part| arrange(&mut cells, part, top, gap[1]) + GAP[1] + gap[1]);
    let frame = |c: &LayerSlot| [lefts[c.layer], c.middle as i32 - c.height / 2, widths[c.layer], c.height];
    let mut frames: Vec<_> = cells.iter().map(frame).collect();

    // Boxes without edges go in rows underneath, where they don't make the picture tall.
    let width = loose.iter().map(|part| sizes[part[0]][0]).max().unwrap_or(0);
    let height = loose.iter().map(|part| sizes[part[0]][1]).max().unwrap_or(0);
    let across = (LOOSE_ROW_WIDTH / (width + GAP[1])).max(1);
    for (n, part) in (0..).zip(&loose) {
        let (x, y) = (MARGIN + n % across * (width + GAP[1]), top + n / across * (height + GAP[1]));
        frames[part[0]] = [x, y, width, sizes[part[0]][1]];
    }

    let routes = paths.iter().zip(edges).map(|(path, (from, _))| route(&frames, path, *from)).collect();
    let extent =
        |axis: usize| frames.iter().map(|frame| frame[axis] + frame[axis + 2]).max().unwrap_or(MARGIN) + MARGIN;
    let size = [extent(0), extent(1)];
    frames.truncate(sizes.len());
    Placed { frames, routes, size }
}

/// With the gaps that come nearest to filling `room`.
pub fn fill(sizes: &[GridPoint], edges: &[(usize, usize)], room: GridPoint) -> Placed {
    let [tight, loose] = GAPS.map(|gap| place(sizes, edges, gap));
    let gap = [0, 1].map(|axis| {
        let (least, most) = (GAPS[0][axis], GAPS[1][axis]);
        let spare = (room[axis] - tight.size[axis]).max(0);
        (least + (most - least) * spare / (loose.size[axis] - tight.size[axis]).max(1)).min(most)
    });
    place(sizes, edges, gap)
}

/// Each box goes after all that feed it, leaving aside the edges that close a cycle.
fn layers(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut outputs, mut inputs) = (vec![Vec::new(); count], vec![0; count]);
    for &(from, to) in edges {
        outputs[from].push(to);
        inputs[to] += 1;
    }
    let (mut finished, mut seen) = (Vec::new(), vec![false; count]);
    for start in (0..count).filter(|index| inputs[*index] == 0).chain(0..count) {
        let mut stack = Vec::from_iter((!std::mem::replace(&mut seen[start], true)).then_some((start, 0)));
        while let Some((index, next)) = stack.pop() {
            let Some(&to) = outputs[index].get(next) else {
                finished.push(index);
                continue;
            };
            stack.push((index, next + 1));
            stack.extend((!std::mem::replace(&mut seen[to], true)).then_some((to, 0)));
        }
    }
    let (mut layers, mut is_placed) = (vec![0; count], vec![false; count]);
    for &index in finished.iter().rev() {
        is_placed[index] = true;
        outputs[index].retain(|to| !is_placed[*to]);
        for &to in &outputs[index] {
            layers[to] = layers[to].max(layers[index] + 1);
        }
    }
    // Moving up to what they feed keeps edges short.
    for index in finished {
        layers[index] = outputs[index].iter().map(|to| layers[*to] - 1).min().unwrap_or(layers[index]);
    }
    layers
}

/// The cells that each edge passes through, from left to right. Edges from one box share a lane.
fn thread(cells: &mut Vec<LayerSlot>, edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let (mut lanes, mut paths) = (BTreeMap::new(), Vec::new());
    for (number, &(from, to)) in edges.iter().enumerate() {
        let is_back = cells[from].layer > cells[to].layer;
        let (left, right) = if is_back { (to, from) } else { (from, to) };
        let crossed = cells[left].layer + 1..cells[right].layer;
        let mut path = vec![left];
        for layer in Some(crossed).filter(|crossed| crossed.len() <= MAX_LANE).into_iter().flatten() {
            path.push(*lanes.entry((left, layer, is_back)).or_insert_with(|| {
                cells.push(LayerSlot { layer, ..LayerSlot::default() });
                cells.len() - 1
            }));
        }
        path.push(right);
        for pair in path.windows(2) {
            cells[pair[0]].neighbours[1].push((pair[1], number));
            cells[pair[1]].neighbours[0].push((pair[0], number));
        }
        paths.push(path);
    }
    paths
}

/// The sets of cells that hang together.
fn parts(cells: &[LayerSlot]) -> Vec<Vec<usize>> {
    let (mut parts, mut seen) = (Vec::new(), vec![false; cells.len()]);
    for start in 0..cells.len() {
        let (mut part, mut stack) = (Vec::new(), vec![start]);
        while let Some(index) = stack.pop() {
            if !std::mem::replace(&mut seen[index], true) {
                part.push(index);
                stack.extend(cells[index].neighbours.iter().flatten().rev().map(|(other, _)| other));
            }
        }
        parts.extend((!part.is_empty()).then_some(part));
    }
    parts
}

/// Sweeps to and fro, drawing each cell towards its neighbours, which also undoes crossings. Gives the bottom.
fn arrange(cells: &mut [LayerSlot], part: &[usize], top: i32, gap: i32) -> i32 {
    let mut order = part.to_vec();
    order.sort_by_key(|index| cells[*index].layer);
    let mut columns: Vec<&[usize]> = order.chunk_by(|a, b| cells[*a].layer == cells[*b].layer).collect();
    for column in &columns {
        spread(cells, column.iter().map(|index| (0.0, 0, *index)).collect(), gap);
    }
    for sweep in 1..=SWEEPS {
        columns.reverse();
        for column in &columns {
            let wish = |index: &usize| {
                let near = &cells[*index].neighbours[sweep % 2];
                let sum: f64 = near.iter().map(|(other, _)| cells[*other].middle).sum();
                near.first()
                    .map_or((cells[*index].middle, 0, *index), |first| (sum / near.len() as f64, first.1, *index))
            };
            let mut wishes: Vec<_> = column.iter().map(wish).collect();
            wishes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            spread(cells, wishes, gap);
        }
    }
    let highest = part.iter().map(|index| cells[*index].middle as i32 - cells[*index].height / 2).min().unwrap_or(0);
    for index in part {
        cells[*index].middle += f64::from(top - highest);
    }
    part.iter().map(|index| cells[*index].middle as i32 + cells[*index].height / 2).max().unwrap_or(top)
}

/// Puts cells in this order as near to their wishes as they can be without touching: those that would collide are
/// pooled, and a pool sits at the mean of its wishes.
fn spread(cells: &mut [LayerSlot], wishes: Vec<(f64, usize, usize)>, gap: i32) {
    let (mut pools, mut offsets, mut bottom) = (Vec::<(f64, usize)>::new(), Vec::new(), 0);
    for (wish, _, index) in wishes {
        let offset = f64::from(bottom + cells[index].height / 2);
        bottom += cells[index].height + gap;
        offsets.push((index, offset));
        let (mut sum, mut count) = (wish - offset, 1);
        while let Some(above) = pools.pop_if(|above| above.0 / above.1 as f64 > sum / count as f64) {
            (sum, count) = (sum + above.0, count + above.1);
        }
        pools.push((sum, count));
    }
    let shifts = pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n((sum / count as f64).round(), count));
    for ((index, offset), shift) in offsets.into_iter().zip(shifts) {
        cells[index].middle = offset + shift;
    }
}

fn route(frames: &[[i32; 4]], path: &[usize], from: usize) -> Vec<GridPoint> {
    // An edge that runs backwards is drawn lower, clear of one that joins the same boxes the other way.
    let is_back = path.first() != Some(&from);
    let drop = if is_back { 8 } else { 0 };
    let sides = |[x, y, width, height]: [i32; 4]| [x, x + width].map(|x| [x, y + height / 2 + drop]);
    let mut points: Vec<GridPoint> = path.iter().flat_map(|index| sides(frames[*index])).skip(1).collect();
    points.pop();
    if is_back {
        points.reverse();
    }
    points
}
