//! Draws the rows that the browser previews. Samples drawn apart would hardly ever join, so one large datastore is
//! sampled, and the others give the rows that its sample joins to or looks up.

use std::collections::BTreeSet;

use crate::api::{BadCells, Rows};
use crate::compile::Compiled;
use crate::compile::ctes::Relation;
use crate::compile::field::{Field, field_name};
use crate::flow::{Bound, Branch, Flow, Level, Lookup, Origin, Read};
use crate::inspect::marked;
use crate::inspect::preview::{self, Listing};
use crate::project::JoinKind;
use crate::sql::{Name, aliased, joined, names};

/// A datastore of at most this many rows is its own sample.
pub const ROWS: u64 = 10_000;
const MAX_PARTNERS: u64 = 3 * ROWS;

/// A join between two reads.
struct SampleJoin {
    sides: [JoinSide; 2],
    condition: String,
}

struct JoinSide {
    read: usize,
    /// The read's columns under the names that the condition has for them.
    columns: Vec<String>,
}

/// Follows a column through reusable steps that pass it on unchanged.
fn trace<'a>(flow: &'a Flow, branch: &'a Branch, alias: &str, column: &'a str) -> Option<(usize, &'a str)> {
    match branch.sources.iter().find(|source| source.alias == alias)?.origin {
        Origin::Read(read) => Some((read, column)),
        Origin::Step(step) => {
            let branch = flow.steps.get(step)?.branches.first()?;
            let value = &branch.mappings.iter().find(|mapping| mapping.column == column)?.value;
            let used = value.columns.first().filter(|used| value.expression.is_column() && used.fields.is_empty())?;
            trace(flow, branch, used.alias.as_deref()?, &used.column)
        }
    }
}

fn link(flow: &Flow, compiled: &Compiled, branch: &Branch, bound: &Bound) -> Option<SampleJoin> {
    let mut sides: Vec<(&str, JoinSide)> = Vec::new();
    for used in &bound.columns {
        let alias = used.alias.as_deref()?;
        let (read, column) = trace(flow, branch, alias, &used.column)?;
        let item = aliased(&Name(column).to_string(), &field_name(used));
        match sides.iter_mut().find(|(known, side)| *known == alias && side.read == read) {
            Some((_, side)) if side.columns.contains(&item) => {}
            Some((_, side)) => side.columns.push(item),
            None => sides.push((alias, JoinSide { read, columns: vec![item] })),
        }
    }
    let sides = sides.into_iter().map(|(_, side)| side).collect::<Vec<_>>().try_into().ok()?;
    // What stands for a query's join is never compiled, and may have casts on either side.
    let as_texts =
        || joined(bound.columns.iter().map(|it| format!("CAST({} AS VARCHAR)", Name(&field_name(it)))), " = ");
    let condition = compiled.conditions.get(&bound.place).cloned().or_else(|| bound.text.is_empty().then(as_texts))?;
    Some(SampleJoin { sides, condition })
}

/// A condition on the looked-up datastore that keeps each row which the samples drawn so far can match.
fn looked_for(flow: &Flow, compiled: &Compiled, branch: &Branch, lookup: &Lookup, drawn: &[usize]) -> String {
    let term = |(column, bound): &(String, Bound)| {
        let mut found = Vec::new();
        for used in &bound.columns {
            let alias = used.alias.as_deref()?;
            let earlier = branch.lookups.iter().find(|it| it.alias == alias).map(|it| (it.read, &*used.column));
            let (read, name) = earlier.or_else(|| trace(flow, branch, alias, &used.column))?;
            found.push(((alias, read), aliased(&Name(name).to_string(), &field_name(used))));
        }
        let (owner @ (_, read), _) = *found.first()?;
        let items: BTreeSet<_> = found.iter().map(|(_, item)| item).collect();
        let (value, items) = (compiled.conditions.get(&bound.place)?, joined(items, ", "));
        (drawn.contains(&read) && found.iter().all(|(other, _)| *other == owner))
            .then(|| format!("{} IN (SELECT {value} FROM (SELECT {items} FROM temp.{}))", Name(column), table(read)))
    };
    joined(lookup.matches.iter().filter_map(term).chain(["true".to_owned()]), " AND ")
}

fn own_error(field: &Field) -> Option<&String> {
    field.errors.iter().find(|error| **error == crate::compile::value_error::column_for(&field.name))
}

fn table(read: usize) -> String {
    Name(&format!("{} sample {}", crate::sql::HIDDEN, read + 1)).to_string()
}

/// The statements that make each read's sample, in order, given how many rows each read has.
/// A read that has no size, because it couldn't be read, is left out.
pub fn draw_samples(compiled: &Compiled, flow: &Flow, sizes: &[Option<u64>]) -> Vec<(usize, String)> {
    let branches = flow.branches();
    let is_source = |read| branches.clone().flat_map(|b| &b.sources).any(|it| it.origin == Origin::Read(read));
    let lookups = |read| {
        let all = branches.clone().flat_map(|branch| branch.lookups.iter().map(move |lookup| (branch, lookup)));
        all.filter(|(_, lookup)| lookup.read == read && !is_source(read)).collect::<Vec<_>>()
    };
    let links: Vec<SampleJoin> =
        flow.join_conditions().filter_map(|(branch, bound)| link(flow, compiled, branch, bound)).collect();
    let mut waiting: Vec<(usize, u64)> =
        sizes.iter().enumerate().filter_map(|(read, size)| Some((read, (*size)?))).collect();
    // What is only looked up comes last, so that it has no say in which rows look for it.
    waiting.sort_by_key(|(read, size)| std::cmp::Reverse(lookups(*read).is_empty().then_some(*size)));
    let mut drawn: Vec<(usize, String)> = Vec::new();
    while !waiting.is_empty() {
        let ends = links
            .iter()
            .flat_map(|link| [(link, &link.sides[0], &link.sides[1]), (link, &link.sides[1], &link.sides[0])]);
        let mut ends = ends.filter(|(_, _, known)| drawn.iter().any(|(read, _)| *read == known.read));
        let linked = ends.find_map(|(link, own, known)| {
            Some((waiting.iter().position(|(read, _)| *read == own.read)?, link, own, known))
        });
        let (read, size) = waiting.remove(linked.map_or(0, |(position, ..)| position));
        let relation = &compiled.reads[read].relation;
        let (columns, from) = (
            names(
                relation
                    .fields
                    .iter()
                    .flat_map(|field| [&field.name].into_iter().chain(own_error(field)))
                    .chain(&relation.malformed),
            ),
            compiled.ctes.name(relation),
        );
        let query = match linked {
            _ if size <= ROWS => format!("SELECT {columns} FROM {from}"),
            Some((_, link, own, known)) => format!(
                "SELECT {columns} FROM (SELECT *, {} FROM {from})\nSEMI JOIN (SELECT {} FROM temp.{}) ON {}\nLIMIT {MAX_PARTNERS}",
                own.columns.join(", "),
                known.columns.join(", "),
                table(known.read),
                link.condition,
            ),
            None if !lookups(read).is_empty() => {
                let known: Vec<usize> = drawn.iter().map(|(read, _)| *read).collect();
                let wanted = lookups(read).into_iter().map(|(b, it)| looked_for(flow, compiled, b, it, &known));
                format!("SELECT {columns} FROM {from}\nWHERE {}\nLIMIT {MAX_PARTNERS}", joined(wanted, "\n  OR "))
            }
            None => format!("SELECT {columns} FROM {from} USING SAMPLE reservoir({ROWS} ROWS) REPEATABLE (1)"),
        };
        drawn.push((
            read,
            format!("CREATE OR REPLACE TEMP TABLE {} AS\n{}", table(read), compiled.ctes.with(&[relation], &query)),
        ));
    }
    drawn
}

/// The rows of a sample that has been drawn, for [`read_sample`]. With errors captured, it gives a value that didn't
/// convert as it came.
pub fn sample_rows(compiled: &Compiled, read: usize) -> Option<Listing> {
    let Listing { columns, .. } = preview::read_rows(compiled, read, 0)?;
    let text = |field: &Field| match own_error(field) {
        Some(error) => format!("coalesce(CAST({} AS VARCHAR), {}.value)", Name(&field.name), Name(error)),
        None => format!("CAST({} AS VARCHAR)", Name(&field.name)),
    };
    let Relation { fields, malformed, .. } = &compiled.reads[read].relation;
    let values = fields.iter().map(|field| own_error(field).map(|error| format!("{}.value", Name(error))));
    let errors = [malformed.as_ref().map(|it| Name(it).to_string())].into_iter().chain(values);
    let digits = marked::digits(errors.map(|error| error.unwrap_or_else(|| "NULL".to_owned())));
    let texts = joined(fields.iter().map(text).chain([digits]), ", ");
    Some(Listing { sql: format!("SELECT {texts} FROM temp.{}", table(read)), columns })
}

/// Takes the last column off the rows of [`sample_rows`]. It has a digit for the line, and one for each value.
pub fn read_sample(rows: &mut Rows) -> BadCells {
    let mut bad_cells = BadCells::new();
    for (row, cells) in rows.rows.iter_mut().enumerate() {
        let digits = cells.pop().flatten().unwrap_or_default();
        bad_cells.extend(digits.match_indices('1').map(|(position, _)| (row, position.checked_sub(1))));
    }
    bad_cells
}

/// Whether the share of the sample's rows that a filter keeps, or a lookup finds, stands for that of all rows. It does
/// if the rows are drawn evenly from one source, and no other part of the flow misses those that are left out.
pub fn keeps_shares(flow: &Flow, is_whole: impl Fn(&Read) -> bool) -> bool {
    let partial: Vec<usize> = (0..flow.reads.len()).filter(|&read| !is_whole(&flow.reads[read])).collect();
    let [read] = partial[..] else { return partial.is_empty() };
    let is_plain = |branch: &Branch| {
        branch.sources.iter().filter(|source| source.origin == Origin::Read(read)).count() <= 1
            && branch.joins.iter().all(|join| join.kind == JoinKind::Inner)
            && branch.filters.iter().all(|filter| filter.condition.level() == Level::Row)
            && branch.lookups.iter().all(|lookup| lookup.read != read)
    };
    flow.steps.is_empty() && flow.branches().all(is_plain)
}
