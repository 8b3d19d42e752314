//! Joins that are offered on the canvas, and are no part of the interface until they are accepted.

use super::drop::selecting;
use super::{Board, Curve, Outcome, Part, Point, Rect, Scene};
use crate::design::edit::{DatasetEdit, Site};
use crate::design::propose;
use crate::flow::Scope;
use crate::project::{Join, Project};

const SIZE: Point = Point::new(92.0, 26.0);
const FOR_EACH_SOURCE: usize = 2;
const IN_ALL: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub join: Join,
    pub rect: Rect,
    pub curves: Vec<Curve>,
}

impl Scene {
    /// For the newest sources first, each towards those that were there before it.
    pub fn proposals(&self, project: &Project, site: &Site, is_dismissed: impl Fn(&Join) -> bool) -> Vec<Proposal> {
        let Some(dataset) = site.find(project) else { return Vec::new() };
        let joins = dataset.sources.keys().enumerate().skip(1).rev().flat_map(|(index, alias)| {
            let is_older = move |join: &Join| dataset.sources.get_index_of(&join.left) < Some(index);
            let joins = propose::joins(project, dataset, alias).into_iter().filter(is_older);
            joins.filter(|join| !is_dismissed(join)).take(FOR_EACH_SOURCE)
        });
        let (scope, mut taken) = (Scope::of_dataset(project, dataset), self.rects(None));
        let place = |join: Join| {
            let (pins, centre) = self.join_pins(&scope, dataset, &join);
            let wanted = Rect { at: centre - SIZE.scaled(0.5), size: SIZE };
            let rect = super::placement::clear(wanted, &taken, &self.strokes());
            taken.push(rect);
            Proposal { join, rect, curves: pins.iter().map(|pin| Curve::to_pill(self.rect(*pin), rect)).collect() }
        };
        joins.take(IN_ALL).map(place).collect()
    }
}

impl Board<'_> {
    pub fn accept(&self, join: Join) -> Option<Outcome> {
        let index = self.site.find(self.project)?.joins.len();
        Some(selecting(vec![self.site.edit(DatasetEdit::AddJoin(join))], Part::Join(index)))
    }
}
