//! Brings a dataset's sources together, join by join, and knows whose columns can be seen where.

use super::analyse::Analyser;
use super::scope::Scope;
use super::{Bound, Input, Join, Source};
use crate::diagnostic::{Diagnostic, Place};
use crate::project::{self, Dataset, JoinKind, same_name};

pub struct Wiring<'a> {
    dataset: &'a Dataset,
    /// Every alias is in exactly one. At the end there should be only one.
    groups: Vec<Group<'a>>,
}

/// Sources that are joined to each other.
struct Group<'a> {
    aliases: Vec<&'a str>,
    /// Those that aren't on the right of a semi or anti join.
    visible: Vec<&'a str>,
    /// `None` if none of the sources could be found.
    input: Option<Input>,
}

impl<'a> Wiring<'a> {
    pub fn new(dataset: &'a Dataset, sources: &[Source]) -> Self {
        let alone = |alias: &'a String| Group {
            aliases: vec![alias],
            visible: vec![alias],
            input: sources.iter().position(|source| source.alias == *alias).map(Input::Source),
        };
        Self { dataset, groups: dataset.sources.keys().map(alone).collect() }
    }

    pub fn join_all(&mut self, analyser: &mut Analyser, place: &Place, scope: &Scope) -> Vec<Join> {
        let mut joins = Vec::new();
        for (index, join) in self.dataset.joins.iter().enumerate() {
            let place = place.at("joins").at(index);
            let sides = (
                self.side(analyser, &place.at("left"), &join.left),
                self.side(analyser, &place.at("right"), &join.right),
            );
            let (Some(left), Some(right)) = sides else { continue };
            if let Some(fault) = (left == right).then(|| already_joined(&place, join)).flatten() {
                analyser.report(fault);
                continue;
            }
            let condition = self.condition(analyser, scope, &place, join, [left, right]);
            let inputs = (self.groups[left].input, self.groups[right].input.filter(|_| left != right));
            self.groups[left].input = match inputs {
                (Some(input), other) if other.is_some() || left == right => {
                    joins.push(Join { index, kind: join.kind, left: input, right: other, condition });
                    Some(Input::Join(joins.len() - 1))
                }
                (input, other) => input.or(other),
            };
            if left != right {
                let absorbed = self.groups.remove(right);
                let group = &mut self.groups[left - usize::from(right < left)];
                group.aliases.extend(absorbed.aliases);
                if !matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
                    group.visible.extend(absorbed.visible);
                }
            }
        }
        joins
    }

    fn side(&self, analyser: &mut Analyser, place: &Place, alias: &str) -> Option<usize> {
        let found = self.groups.iter().position(|group| group.aliases.iter().any(|known| same_name(known, alias)));
        if found.is_none() {
            let unknown = place.error(format!("no source has the alias `{alias}`"));
            analyser.report(unknown.suggest(alias, self.dataset.sources.keys()));
        }
        found
    }

    fn condition(
        &self,
        analyser: &mut Analyser,
        scope: &Scope,
        place: &Place,
        join: &project::Join,
        sides: [usize; 2],
    ) -> Option<Bound> {
        let place = place.at("condition");
        let fault = match (join.kind, join.condition.trim().is_empty()) {
            (JoinKind::Cross, true) => return None,
            (JoinKind::Cross, false) => place.error("a cross join has no condition"),
            (_, true) => place.error("this join has no condition").hint("to pair every row, make it a cross join"),
            (_, false) => {
                let groups = sides.map(|side| &self.groups[side]);
                let visible = |alias: &str| groups.iter().any(|group| group.visible.contains(&alias));
                let bound = analyser.bind_row(scope, place, &join.condition, &visible)?;
                let Some((alias, fault)) = out_of_sight(&bound, &visible) else {
                    let names = |group: &Group| {
                        bound.columns.iter().any(|c| c.alias.as_deref().is_some_and(|a| group.aliases.contains(&a)))
                    };
                    if sides[0] != sides[1] && !groups.into_iter().all(names) {
                        analyser.report(
                            bound
                                .place
                                .warning("the condition doesn't compare the two sides, so it pairs rows at will"),
                        );
                    }
                    return Some(bound);
                };
                if groups.iter().any(|group| group.aliases.contains(&alias)) {
                    fault
                } else {
                    let message = format!("`{alias}` is not joined yet at this point");
                    Diagnostic { message, ..fault }
                        .hint("joins apply in order: move this one after the join of that source")
                }
            }
        };
        analyser.report(fault);
        None
    }

    /// Settles on the largest group, and reports every source outside it.
    pub fn root(&mut self, analyser: &mut Analyser, place: &Place) -> Option<Input> {
        let is_mapped = |alias: &str| self.dataset.mappings.values().any(|text| text.starts_with(&format!("{alias}.")));
        self.groups
            .sort_by_cached_key(|g| std::cmp::Reverse((g.aliases.len(), g.aliases.iter().any(|a| is_mapped(a)))));
        let (root, others) = self.groups.split_first()?;
        for alias in others.iter().filter_map(|group| group.aliases.first()) {
            let unjoined = format!("`{alias}` is not joined to `{}`", root.aliases.first()?);
            analyser.report(place.at("sources").at(alias).error(unjoined).hint("add a join, or remove the source"));
        }
        root.input
    }

    /// Lets what follows see a lookup's columns.
    pub fn add_lookup(&mut self, alias: &'a str) {
        self.groups.iter_mut().take(1).for_each(|root| root.visible.push(alias));
    }

    /// Binds a lookup's input, a filter or a mapping, which sees the root.
    pub fn bind_at_root(&self, analyser: &mut Analyser, scope: &Scope, place: Place, text: &str) -> Option<Bound> {
        let is_hidden =
            |alias: &str| self.groups.iter().any(|g| g.aliases.contains(&alias) && !g.visible.contains(&alias));
        let bound = analyser.bind(scope, place, text, &|alias| !is_hidden(alias))?;
        if let Some((_, fault)) = out_of_sight(&bound, &|alias| !is_hidden(alias)) {
            analyser.report(fault);
            return None;
        }
        let root = self.groups.first()?;
        let Some((alias, fault)) = out_of_sight(&bound, &|alias| root.visible.contains(&alias)) else {
            return Some(bound);
        };
        // A source that isn't joined has been reported already.
        if self.dataset.lookups.contains_key(alias) && bound.place.path.iter().any(|key| key == "lookups") {
            analyser.report(Diagnostic { message: format!("`{alias}` is not looked up yet at this point"), ..fault });
        }
        None
    }
}

fn already_joined(place: &Place, join: &project::Join) -> Option<Diagnostic> {
    if same_name(&join.left, &join.right) {
        let error = place.error(format!("`{}` can't be joined to itself", join.left));
        return Some(error.hint("add the datastore again under another alias"));
    }
    let error = place.error(format!("`{}` and `{}` are joined already", join.left, join.right));
    (join.kind != JoinKind::Inner).then(|| error.hint("add this condition to the join that brings them together"))
}

fn out_of_sight<'b>(bound: &'b Bound, visible: &dyn Fn(&str) -> bool) -> Option<(&'b str, Diagnostic)> {
    let aliases = bound.columns.iter().zip(&bound.expression.references);
    let mut aliases = aliases.filter_map(|(used, reference)| Some((used.alias.as_deref()?, reference)));
    let (alias, reference) = aliases.find(|(alias, _)| !visible(alias))?;
    let message = format!("`{alias}` is on the right of a semi or anti join, which passes none of its columns on");
    Some((alias, Diagnostic { range: Some(reference.range()), ..bound.place.error(message) }))
}
