//! Which columns an expression names, even while other parts of it are wrong.

use super::Site;
use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::flow::{ColumnUse, Scope};
use crate::project::{Dataset, Interface, Lookup, Project, same_name};
use crate::query::Query;

pub fn columns_used(scope: &Scope, text: &str) -> Vec<ColumnUse> {
    let references = Expression::parse(text).map(|parsed| parsed.references).unwrap_or_default();
    references.iter().filter_map(|reference| scope.resolve(reference, &Place::default()).ok()).collect()
}

pub(super) fn uses_any(scope: &Scope, text: &str, is_meant: impl Fn(&String) -> bool) -> bool {
    columns_used(scope, text).iter().any(|used| used.alias.as_ref().is_some_and(&is_meant))
}

/// Whether an expression or lookup of the interface names this column of a datastore.
pub(super) fn reads_column(project: &Project, interface: &Interface, source: &str, column: &str) -> bool {
    let reads = |dataset: &Dataset| {
        let scope = Scope::of_dataset(project, dataset);
        let is_it = |used: &ColumnUse| {
            used.column == column && used.alias.as_ref().and_then(|it| dataset.input(it)).is_some_and(|it| it == source)
        };
        let mut texts = (dataset.joins.iter().map(|join| &join.condition))
            .chain(dataset.lookups.values().flat_map(Lookup::texts).map(|(_, text)| text))
            .chain(dataset.filters.iter().chain(dataset.mappings.values()))
            .chain(interface.load.expressions().map(|(.., text)| text));
        let lookups = dataset.lookups.values().filter(|lookup| lookup.datastore.to_string() == source);
        let takes_it = |query: &Query| {
            let (outline, position) =
                (project.outline(query), project.source_columns(source).iter().position(|it| *it == column));
            let cells = outline.rows.columns.iter().flat_map(|it| it.value.inputs.keys().copied());
            let mut cells = cells.chain(outline.uses.values().map(|it| it.cell));
            cells.any(|(table, own)| {
                Some(own) == position && project.source_named(&query.tables()[table]).is_some_and(|it| it == source)
            })
        };
        lookups.flat_map(Lookup::compared).any(|name| same_name(name, column))
            || dataset.sql.as_ref().is_some_and(takes_it)
            || texts.any(|text| columns_used(&scope, text).iter().any(is_it))
    };
    interface.has_input(source) && interface.datasets.iter().any(reads)
}

/// The lookups, mappings and filters that go along with a source, in words. Losing them is no error, but changes the load.
pub fn losses(before: &Project, after: &Project, site: &Site) -> Vec<String> {
    let Some((old, new)) = site.find(before).zip(site.find(after)) else { return Vec::new() };
    if old.aliases().count() == new.aliases().count() {
        return Vec::new();
    }
    let mappings = old.mappings.keys().filter(|column| !new.mappings.contains_key(*column));
    let filters = old.filters.iter().filter(|text| !new.filters.contains(text));
    let mappings = mappings.map(|column| format!("`{column}` loses its mapping"));
    let (scope, is_gone) = (Scope::of_dataset(before, old), |alias: &String| new.input(alias).is_none());
    let follows = |lookup: &Lookup| lookup.texts().any(|(_, text)| uses_any(&scope, text, is_gone));
    let lookups = old.lookups.iter().filter(|(alias, lookup)| is_gone(alias) && follows(lookup));
    let lookups = lookups.map(|(alias, _)| format!("the lookup `{alias}` goes"));
    lookups.chain(mappings).chain(filters.map(|text| format!("the filter `{}` goes", text.trim()))).collect()
}
