//! Copy and paste of sources and lookups, with the joins, filters and mappings that need no other source.

use serde::{Deserialize, Serialize};

use super::columns::NewColumn;
use super::drop::selecting;
use super::scene::CARD_GAP;
use super::{Board, Outcome, Part, Point, Rect, Spot, placement, scene};
use crate::design::edit::{DatasetEdit, Edit, Refusal};
use crate::expr::{self, Expression, name_text};
use crate::flow::{Node, Scope};
use crate::project::{Join, Layout, Lookup, same_name, unique_name};
use crate::types::DataType;

/// Every column in its expressions has an alias before it, so that none can be taken for another where it is pasted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clip {
    /// Alias, what it reads, and where it stood.
    sources: Vec<(String, String, [f64; 2])>,
    /// By alias, those of `sources` that are lookups.
    #[serde(default)]
    lookups: Vec<(String, Lookup)>,
    joins: Vec<Join>,
    filters: Vec<String>,
    mappings: Vec<(String, Option<DataType>, String)>,
}

pub struct Pasted {
    pub outcome: Outcome,
    pub sources: Vec<Spot>,
    /// The mappings for which the target has no empty column.
    pub left_out: Vec<String>,
}

impl Board<'_> {
    /// `None` if no source is among the spots.
    pub fn copy(&self, spots: &[Spot]) -> Option<Clip> {
        let dataset = self.site.find(self.project)?;
        let chosen = dataset.inputs().filter_map(|(alias, name)| {
            let card = self.scene.card(&Part::Source(alias.clone()))?;
            let is_chosen = spots.iter().any(|spot| spot.part == card.part);
            is_chosen.then(|| (alias.clone(), name, [card.rect.at.x, card.rect.at.y]))
        });
        let sources: Vec<_> = chosen.collect();
        let has = |alias: &str| sources.iter().any(|(own, ..)| same_name(own, alias));
        let scope = Scope::of_dataset(self.project, dataset);
        let qualified = |text: &str| {
            let mut prefixes = Vec::new();
            let references = Expression::parse(text).ok()?.references;
            for reference in &references {
                let used = scope.resolve(reference, &Default::default()).ok()?;
                let alias = used.alias.as_ref().filter(|alias| has(alias))?;
                let start = reference.range().start;
                let is_bare = reference.parts.len() == used.fields.len() + 1;
                prefixes.extend(is_bare.then(|| (start..start, name_text(alias) + ".")));
            }
            (!references.is_empty() || dataset.sources.keys().all(|alias| has(alias)))
                .then(|| expr::replace(text, prefixes))
        };
        // A condition that can't be carried over is left empty, which is an error until it is written again.
        let join = |join: &Join| Join { condition: qualified(&join.condition).unwrap_or_default(), ..join.clone() };
        let mapping = |(name, text): (&String, &String)| {
            let place = Node::Mapping { dataset: self.site.dataset }.place(&self.site.interface).at(name);
            let data_type = self.target_type(name).or_else(|| self.compiled?.type_at(&place));
            Some((name.clone(), data_type.cloned(), qualified(text)?))
        };
        let joins = dataset.joins.iter().filter(|it| has(&it.left) && has(&it.right)).map(join).collect();
        let mut lookups: Vec<_> = dataset.lookups.clone().into_iter().filter(|(alias, _)| has(alias)).collect();
        for text in lookups.iter_mut().flat_map(|(_, lookup)| lookup.texts_mut()) {
            *text = qualified(text).unwrap_or_default();
        }
        let filters = dataset.filters.iter().filter_map(|text| qualified(text)).collect();
        let mappings = dataset.mappings.iter().filter_map(mapping).collect();
        (!sources.is_empty()).then_some(Clip { sources, lookups, joins, filters, mappings })
    }

    /// No mapping is overwritten. Where there are no columns yet, they are made.
    pub fn paste(&self, clip: &Clip) -> Result<Pasted, Refusal> {
        let dataset = self.site.find(self.project).ok_or("there is nowhere to paste")?;
        let (mut edits, mut aliases) = (Vec::new(), Vec::<(&str, String)>::new());
        let (mut layout, mut taken): (Layout, _) = (self.scene.layout(self.site.dataset), self.scene.boxes());
        for (old, source, [x, y]) in &clip.sources {
            let is_taken = |name: &str| {
                dataset.aliases().chain(aliases.iter().map(|(_, other)| other)).any(|other| same_name(other, name))
            };
            let alias = unique_name(old, is_taken);
            let card = match clip.lookups.iter().find(|(own, _)| own == old) {
                Some((_, lookup)) => scene::lookup(self.project, &alias, lookup),
                None => {
                    edits.push(self.site.edit(DatasetEdit::AddSource { alias: alias.clone(), source: source.clone() }));
                    scene::source(self.project, &alias, source)
                }
            };
            let rect = placement::settle(Rect { at: Point::new(*x, *y), ..card.rect }, &taken, 2.0 * CARD_GAP);
            taken.push(rect);
            layout.insert(card.part.key(self.site.dataset), rect.at.rounded());
            aliases.push((old, alias));
        }
        edits.push(Edit::Place(self.site.interface.clone(), layout));

        let renamed = |old: &str| aliases.iter().find(|(known, _)| same_name(known, old)).map(|(_, new)| new.clone());
        let rewritten = |text: &str| {
            let references = Expression::parse(text).map(|parsed| parsed.references).unwrap_or_default();
            let firsts = references.iter().filter_map(|reference| reference.parts.first());
            let new = firsts.filter_map(|word| Some((word.range.clone(), name_text(&renamed(&word.name)?))));
            expr::replace(text, new.collect())
        };
        for (old, mut lookup) in clip.lookups.iter().cloned() {
            lookup.texts_mut().for_each(|text| *text = rewritten(text));
            edits.push(self.site.edit(DatasetEdit::AddLookup(renamed(&old).unwrap_or(old), lookup)));
        }
        for join in &clip.joins {
            let [left, right] = [&join.left, &join.right].map(|alias| renamed(alias).unwrap_or_default());
            let join = Join { left, right, condition: rewritten(&join.condition), ..join.clone() };
            edits.push(self.site.edit(DatasetEdit::AddJoin(join)));
        }
        edits.extend(clip.filters.iter().map(|text| self.site.edit(DatasetEdit::AddFilter(rewritten(text)))));

        let (mut new, mut left_out) = (Vec::new(), Vec::new());
        for (name, data_type, text) in clip.mappings.iter().cloned() {
            match self.waiting(&name) {
                _ if !self.has_columns() => new.push(NewColumn { name, data_type, mapping: rewritten(&text) }),
                Some(column) => edits.push(self.map(column, rewritten(&text))),
                None => left_out.push(name),
            }
        }
        edits.extend(self.add_columns(new)?);
        let sources: Vec<Spot> = aliases.into_iter().map(|(_, alias)| Part::Source(alias).into()).collect();
        let last = sources.last().cloned().ok_or("there is nothing to paste")?;
        Ok(Pasted { outcome: selecting(edits, last), sources, left_out })
    }
}
