//! One dataset as cards and wires. It is made from the files' own words, so what has errors is drawn too.

use super::fold::Folder;
use super::{Curve, Fold, Part, Point, Rect, Shown, Spot, lookups, placement};
use crate::design::edit::{Site, columns_used};
use crate::flow::{Scope, completed};
use crate::project::{Dataset, Datastore, Join, Layout, Lookup, Project, QUERY_ALIAS, Source, find, same_name};
use crate::query::Query;

// public/styles/canvas.css has the same heights.
const HEADER: f64 = 34.0;
const ROW: f64 = 24.0;
const PILL: f64 = 26.0;
/// Room in a pill for its counts.
const TALLY: f64 = 64.0;
pub(super) const SOURCE_WIDTH: f64 = 210.0;
pub(super) const LOOKUP_WIDTH: f64 = 230.0;
const TARGET_WIDTH: f64 = 340.0;
const EMPTY_TARGET: f64 = 130.0;
pub(super) const CARD_GAP: f64 = 20.0;
pub(super) const PILL_GAP: f64 = 6.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scene {
    pub cards: Vec<Card>,
    pub wires: Vec<Wire>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub part: Part,
    pub rect: Rect,
    /// Empty for the place of a target that isn't chosen yet.
    pub title: String,
    pub note: String,
    pub rows: Vec<Row>,
    pub is_lookup: bool,
    /// A long source or lookup ends in a row that folds and unfolds it.
    pub fold: Option<Fold>,
    pub has_search: bool,
    /// The columns that the fold or the search leaves out.
    pub hidden: Vec<String>,
}

impl Card {
    /// Where its rows start. A lookup has a line for its counts first, and a long box one for its search.
    fn top(&self) -> f64 {
        HEADER + ROW * f64::from(u8::from(self.is_lookup) + u8::from(self.has_search))
    }

    pub(super) fn height(&self, rows: usize) -> f64 {
        self.top() + ROW * rows as f64
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub name: String,
    /// Empty for a column of a reusable step, whose type only DuckDB knows.
    pub data_type: String,
    pub is_key: bool,
    /// The load gives it its value, so it takes no mapping.
    pub is_filled: bool,
    pub mapping: Option<String>,
}

/// A row of a card, or else its header, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pin {
    pub card: usize,
    pub row: Option<usize>,
}

/// From a source to the join, lookup, filter or target column that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wire {
    pub from: Pin,
    pub to: Pin,
}

impl Scene {
    pub fn of(project: &Project, site: &Site) -> Self {
        Self::showing(project, site, &|_| Shown::default(), None)
    }

    pub fn showing(project: &Project, site: &Site, shown: &dyn Fn(&Part) -> Shown, selected: Option<&Spot>) -> Self {
        let interface = project.interfaces.get(&site.interface).map(|it| completed(project, it));
        let Some(dataset) = interface.as_ref().and_then(|it| it.datasets.get(site.dataset)) else {
            return Self::default();
        };
        let layout = project.layouts.get(&site.interface);
        let stored =
            |part: &Part| layout?.get(&part.key(site.dataset)).map(|[x, y]| Point::new((*x).into(), (*y).into()));
        let mut scene = Self::default();

        let folder = Folder::new(project, dataset, shown, selected);
        let card = |(alias, name): (&String, &String)| match &dataset.sql {
            Some(query) => of_query(project, query),
            None => source(project, alias, name),
        };
        let sources: Vec<_> = dataset.sources.iter().map(|it| folder.folded(card(it))).collect();
        let sizes: Vec<_> = sources.iter().map(|(card, height)| Point::new(card.rect.size.x, *height)).collect();
        let mut unsearched = Vec::new();
        for (((card, _), place), size) in sources.into_iter().zip(placement::sources(&sizes)).zip(&sizes) {
            let index = scene.add(stored(&card.part).unwrap_or(place), card);
            unsearched.push(Rect { size: *size, ..scene.cards[index].rect });
        }
        let (target, target_height) = folder.folded(target(project, site, dataset));
        let mut next = placement::lookups(&unsearched, target_height);
        for (alias, written) in &dataset.lookups {
            let (card, height) = folder.folded(lookup(project, alias, written));
            let place = stored(&card.part).unwrap_or(next);
            next.y += height + CARD_GAP;
            scene.add(place, card);
        }
        let place =
            stored(&Part::Target).unwrap_or_else(|| placement::target(&scene.rects(None), !dataset.lookups.is_empty()));
        let target = scene.add(place, target);

        let scope = Scope::of_dataset(project, dataset);
        for (alias, written) in &dataset.lookups {
            for (column, text) in lookups::terms(project, written) {
                let part = Part::Source(alias.clone());
                let to = scene.pin(&Spot::column(part.clone(), column)).or_else(|| scene.pin(&part.into()));
                to.into_iter().for_each(|to| scene.connect(scene.pins(&scope, text), to));
            }
        }
        for row in 0..scene.cards[target].rows.len() {
            let from = scene.cards[target].rows[row].mapping.as_ref().map(|text| scene.pins(&scope, text));
            scene.connect(from.unwrap_or_default(), Pin { card: target, row: Some(row) });
        }
        let clear = |scene: &Self, at, card: &Card| {
            placement::clear(Rect { at, ..card.rect }, &scene.rects(None), &scene.strokes()).at
        };
        for (index, text) in dataset.filters.iter().enumerate() {
            let from = scene.pins(&scope, text);
            let beside =
                from.first().map_or(Point::new(380.0, 0.0), |pin| scene.rect(*pin).end() + Point::new(40.0, 0.0));
            let card = pill(Part::Filter(index), if text.trim().is_empty() { "empty filter" } else { text });
            let card = scene.add(stored(&card.part).unwrap_or_else(|| clear(&scene, beside, &card)), card);
            scene.connect(from, Pin { card, row: None });
        }
        for (index, join) in dataset.joins.iter().enumerate() {
            let (from, centre) = scene.join_pins(&scope, dataset, join);
            let card = pill(Part::Join(index), &format!("{} join", join.kind.word()));
            let card = scene.add(clear(&scene, centre - card.rect.size.scaled(0.5), &card), card);
            scene.connect(from, Pin { card, row: None });
        }
        scene
    }

    fn pins(&self, scope: &Scope, text: &str) -> Vec<Pin> {
        let used = columns_used(scope, text).into_iter();
        used.filter_map(|used| self.pin(&Spot::column(Part::Source(used.alias?), &used.column))).collect()
    }

    /// Where a join's wires start, and where its pill is best centred.
    pub(super) fn join_pins(&self, scope: &Scope, dataset: &Dataset, join: &Join) -> (Vec<Pin>, Point) {
        let mut from = self.pins(scope, &join.condition);
        let sides = [&join.left, &join.right].map(|alias| {
            let header = self.pin(&Part::Source(find(&dataset.sources, alias)?.0.clone()).into())?;
            if !from.iter().any(|pin| pin.card == header.card) {
                from.push(header);
            }
            from.iter().find(|pin| pin.card == header.card).map(|pin| self.rect(*pin))
        });
        let [left, right] = [sides[0].or(sides[1]), sides[1].or(sides[0])].map(Option::unwrap_or_default);
        (from, placement::join(left, right))
    }

    /// Where the wires run. Among very many, no place is clear of them, so none is looked for.
    pub(super) fn strokes(&self) -> Vec<Rect> {
        let wires = self.wires.iter().filter(|_| self.wires.len() <= 120);
        wires.flat_map(|wire| self.curve(*wire, &[], Point::default()).strokes()).collect()
    }

    pub(super) fn boxes(&self) -> Vec<Rect> {
        self.cards.iter().filter(|card| !card.part.is_pill()).map(|card| card.rect).collect()
    }

    fn add(&mut self, at: Point, card: Card) -> usize {
        let gap = if card.part.is_pill() { PILL_GAP } else { CARD_GAP };
        let rect = placement::settle(Rect { at, ..card.rect }, &self.rects(None), gap);
        self.cards.push(Card { rect, ..card });
        self.cards.len() - 1
    }

    fn connect(&mut self, mut from: Vec<Pin>, to: Pin) {
        from.sort_by_key(|pin| (pin.card, pin.row));
        from.dedup();
        // Two terms of a lookup may end at one pin.
        let is_sole = self.cards.get(to.card).is_some_and(|card| !card.is_lookup);
        from.retain(|from| is_sole || !self.wires.contains(&Wire { from: *from, to }));
        self.wires.extend(from.into_iter().map(|from| Wire { from, to }));
    }

    /// The rectangles of all cards, or of those that `placed` must keep clear of: pills make way for boxes.
    pub(super) fn rects(&self, placed: Option<&Part>) -> Vec<Rect> {
        let counts =
            |card: &&Card| placed.is_none_or(|part| card.part != *part && (part.is_pill() || !card.part.is_pill()));
        self.cards.iter().filter(counts).map(|card| card.rect).collect()
    }

    pub fn card(&self, part: &Part) -> Option<&Card> {
        self.cards.iter().find(|card| card.part == *part)
    }

    pub fn pin(&self, spot: &Spot) -> Option<Pin> {
        let card = self.cards.iter().position(|card| card.part == spot.part)?;
        let row = match &spot.column {
            Some(name) => Some(self.cards[card].rows.iter().position(|row| same_name(&row.name, name))?),
            None => None,
        };
        Some(Pin { card, row })
    }

    pub fn rect(&self, pin: Pin) -> Rect {
        let Some(card @ Card { rect, .. }) = self.cards.get(pin.card) else { return Rect::default() };
        match pin.row {
            Some(row) => Rect {
                at: rect.at + Point::new(0.0, card.top() + ROW * row as f64),
                size: Point::new(rect.size.x, ROW),
            },
            None => Rect { size: Point::new(rect.size.x, rect.size.y.min(HEADER)), ..*rect },
        }
    }

    /// The `lifted` cards are being dragged, and have come `by` so far.
    pub fn curve(&self, wire: Wire, lifted: &[usize], by: Point) -> Curve {
        let [from, to] = [wire.from, wire.to]
            .map(|pin| self.rect(pin).moved(if lifted.contains(&pin.card) { by } else { Point::default() }));
        if wire.to.row.is_some() { Curve::between(from, to) } else { Curve::to_pill(from, to) }
    }

    /// The box or row at a point. Pills take no drops, so they count as canvas.
    pub fn hit(&self, point: Point) -> Option<Spot> {
        let card = self.cards.iter().find(|card| !card.part.is_pill() && card.rect.contains(point))?;
        let below = point.y - card.rect.at.y - card.top();
        let row = card.rows.get((below / ROW) as usize).filter(|_| below >= 0.0);
        Some(Spot { part: card.part.clone(), column: row.map(|row| row.name.clone()) })
    }

    /// Until there is a source, this includes the room that one will need.
    pub fn bounds(&self) -> Rect {
        let room =
            (self.cards.len() < 2).then_some(Rect { at: Point::new(20.0, 20.0), size: Point::new(300.0, 340.0) });
        self.rects(None).into_iter().chain(room).reduce(Rect::union).unwrap_or_default()
    }

    /// Where everything stands now, so that nothing jumps when one thing is placed. Joins follow their sources.
    pub(super) fn layout(&self, dataset: usize) -> Layout {
        let placed = self.cards.iter().filter(|card| !matches!(card.part, Part::Join(_)));
        placed.map(|card| (card.part.key(dataset), [card.rect.at.x as i32, card.rect.at.y as i32])).collect()
    }
}

fn rows(names: Vec<&str>, datastore: Option<&Datastore>, dataset: Option<&Dataset>) -> Vec<Row> {
    let key = datastore.map(Datastore::load_key).unwrap_or_default();
    let row = |name: &str| Row {
        name: name.to_owned(),
        data_type: datastore.and_then(|d| d.columns.get(name)).map(|c| c.data_type.label()).unwrap_or_default(),
        is_key: key.contains(&name),
        is_filled: false,
        mapping: dataset.and_then(|dataset| find(&dataset.mappings, name)).map(|(_, text)| text.clone()),
    };
    names.into_iter().map(row).collect()
}

fn sized(width: f64, height: f64) -> Rect {
    Rect { at: Point::default(), size: Point::new(width, height) }
}

pub(super) fn source(project: &Project, alias: &str, name: &str) -> Card {
    let (datastore, note) = match project.source(name) {
        Some(Source::Datastore(reference, datastore)) if reference.name == alias => {
            (Some(&**datastore), reference.model.clone())
        }
        Some(Source::Datastore(_, datastore)) => (Some(&**datastore), name.to_owned()),
        Some(Source::Step(_)) => (None, format!("step · {name}")),
        None => (None, format!("missing · {name}")),
    };
    let rows = rows(project.source_columns(name), datastore, None);
    let rect = sized(SOURCE_WIDTH, HEADER + ROW * rows.len() as f64);
    Card {
        part: Part::Source(alias.to_owned()),
        rect,
        title: alias.to_owned(),
        note,
        rows,
        is_lookup: false,
        fold: None,
        has_search: false,
        hidden: Vec::new(),
    }
}

fn of_query(project: &Project, query: &Query) -> Card {
    let rows = rows(project.outline(query).rows.names().collect(), None, None);
    let rect = sized(SOURCE_WIDTH, HEADER + ROW * rows.len() as f64);
    Card { rect, rows, note: "query".to_owned(), ..source(project, QUERY_ALIAS, "") }
}

pub(super) fn lookup(project: &Project, alias: &str, lookup: &Lookup) -> Card {
    let card = source(project, alias, &lookup.datastore.to_string());
    let rect = sized(LOOKUP_WIDTH, card.rect.size.y + ROW);
    Card { rect, note: format!("{} · lookup", card.note), is_lookup: true, ..card }
}

fn target(project: &Project, site: &Site, dataset: &Dataset) -> Card {
    let datastore = site.target(project).map(|(_, datastore)| &**datastore);
    let mut names = site.result_columns(project);
    // A mapping to a column that doesn't exist is an error, which can only be mended if it can be selected.
    let strays = dataset.mappings.keys().filter(|name| !names.iter().any(|known| same_name(known, name)));
    names.extend(strays.map(String::as_str).collect::<Vec<_>>());
    let mut rows = rows(names, datastore, Some(dataset));
    let interface = project.interfaces.get(&site.interface);
    for row in &mut rows {
        let declared = interface.zip(datastore.and_then(|it| it.columns.get(&row.name)));
        row.is_filled =
            declared.is_some_and(|(interface, column)| crate::flow::is_filled(interface, &row.name, column));
    }
    let (title, note) =
        match interface.and_then(|interface| Some((interface.target.as_ref()?, interface.load.strategy_name()))) {
            Some((target, strategy)) => (target.to_string(), strategy.unwrap_or_default()),
            None if rows.is_empty() => (String::new(), ""),
            None => (site.interface.clone(), "reusable step"),
        };
    let height = if title.is_empty() { EMPTY_TARGET } else { HEADER + ROW * (rows.len() + 1) as f64 };
    Card {
        part: Part::Target,
        rect: sized(TARGET_WIDTH, height),
        title,
        note: note.to_owned(),
        rows,
        is_lookup: false,
        fold: None,
        has_search: false,
        hidden: Vec::new(),
    }
}

pub(super) fn pill(part: Part, text: &str) -> Card {
    let width = (40.0 + 6.2 * text.chars().count() as f64).round().clamp(96.0, 200.0) + TALLY;
    Card {
        part,
        rect: sized(width, PILL),
        title: text.to_owned(),
        note: String::new(),
        rows: Vec::new(),
        is_lookup: false,
        fold: None,
        has_search: false,
        hidden: Vec::new(),
    }
}
