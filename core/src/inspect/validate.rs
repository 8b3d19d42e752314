//! Finds bad rows without loading any: for `verify`, the preview and the check of an expression.
//! All of it needs a flow compiled in [`OnError::Capture`](crate::compile::OnError::Capture).

use crate::compile::ctes::Relation;
use crate::compile::value_error::{self, named};
use crate::compile::{Compiled, ERRORS, default_rows};
use crate::flow::{Flow, Node, Parent, ResolvedConstraint, Test, is_internal};
use crate::inspect::marked::{self, MarkedListing};
use crate::inspect::preview;
use crate::load::carried::reasons;
use crate::load::stage::target_columns;
use crate::project::{Role, Table};
use crate::sql::{Name, Text, indented, joined, names, select};

const SHOWN: usize = 5;

/// Gives the number of these rows, and the first few messages, a line each. It gives nothing if there are none.
fn report(message: &str, order: &str, from: &str) -> String {
    format!(
        "SELECT CAST(count(*) AS VARCHAR), array_to_string(arg_min({message}, {order}, {SHOWN}), chr(10))\nFROM {from}\nHAVING count(*) > 0"
    )
}

fn report_on(compiled: &Compiled, relation: &Relation, place: &str, reason: &str, condition: &str) -> String {
    let message = format!("concat_ws(': ', coalesce({place}, {}), {reason})", compiled.origins_of(relation));
    let order = format!("row({})", joined(named(&relation.origin_names()).chain([message.clone()]), ", "));
    report(&message, &order, &format!("{} AS new\nWHERE {condition}", compiled.ctes.name(relation)))
}

/// A report of the values of a read that don't convert, are too long or are absent. `None` if there can be none.
pub fn bad_values(compiled: &Compiled, read: usize) -> Option<String> {
    let relation = &compiled.reads.get(read)?.relation;
    let error = value_error::first(named(relation.fields.iter().flat_map(|field| &field.errors)))?;
    Some(compiled.ctes.with(
        &[relation],
        &report_on(compiled, relation, "NULL", &format!("({error}).reason"), &format!("{error} IS NOT NULL")),
    ))
}

/// A report of the rows of the flow's first read that break a constraint.
pub fn violations(compiled: &Compiled, flow: &Flow, constraint: &ResolvedConstraint) -> Option<String> {
    let (relation, datastore) = (&compiled.reads.first()?.relation, &flow.reads.first()?.datastore);
    // A default row is no member, and a member's versions share all but the columns that tell them apart.
    let is_by_version = constraint
        .columns
        .iter()
        .any(|name| datastore.columns.get(name).is_some_and(|c| c.role.is_some_and(Role::is_filled)));
    let to = datastore.validity().filter(|_| constraint.test == Test::Unique && !is_by_version);
    let counts = default_rows::is_member(datastore, "")
        .into_iter()
        .chain(to.map(|(_, to)| format!("{} >= {}", Name(to), default_rows::MAX_VALID_TO)));
    let counts = joined(counts.chain(["true".to_owned()]), " AND ");
    let is_unique = constraint.test == Test::Unique;
    let violation = compiled.violation(constraint, &|_| {
        format!("(FROM {} WHERE {})", compiled.ctes.name(relation), if is_unique { &counts } else { "true" })
    });
    // A value that didn't convert has been reported as that.
    let unread =
        relation.fields.iter().filter(|field| constraint.columns.contains(&field.name)).flat_map(|field| &field.errors);
    let condition = joined(
        named(unread).map(|error| format!("{error} IS NULL")).chain([counts.clone(), violation.condition]),
        " AND ",
    );
    let reads: Vec<&Relation> = compiled.reads.iter().map(|read| &read.relation).collect();
    Some(compiled.ctes.with(&reads, &report_on(compiled, relation, "NULL", &violation.reason, &condition)))
}

/// A report of the rows on which a join, a filter, or one column of a mapping fails.
pub fn failures(compiled: &Compiled, node: &Node, column: Option<&str>) -> Option<String> {
    let relation = compiled.nodes.get(node)?;
    let error = match column {
        Some(column) if relation.row_errors.is_empty() => value_error::of_column(column),
        Some(column) => Name(&value_error::column_for(column)).to_string(),
        None => value_error::first(named(&relation.row_errors))?,
    };
    let report = report_on(
        compiled,
        relation,
        &format!("({error}).place"),
        &format!("({error}).reason"),
        &format!("{error} IS NOT NULL"),
    );
    Some(compiled.ctes.with(&[relation], &report))
}

/// Whether the node's rows are those that a load would write.
pub fn is_loaded(flow: &Flow, node: &Node) -> bool {
    let is_result = *node == Node::Result
        || (matches!(node, Node::Mapping { .. }) && flow.body.branches.len() == 1 && !flow.body.distinct);
    is_result && flow.target.is_some()
}

/// The other table that a reference points to.
pub fn parent_table(constraint: &ResolvedConstraint) -> Option<&Table> {
    match &constraint.test {
        Test::Reference { parent: Parent::Table(table), .. } => Some(table),
        _ => None,
    }
}

/// The rows of the result, each marked with why a load would reject it. The target's stored rows don't count, and a
/// reference does only if it points to one of `parents`.
/// Also gives a query for the number of rows and the number of those rejected, as text.
pub fn validated_rows(
    compiled: &Compiled,
    flow: &Flow,
    parents: &[&Table],
    only_rejected: bool,
    limit: usize,
) -> Option<(MarkedListing, String)> {
    let (target, result) = (flow.target.as_ref()?, compiled.nodes.get(&Node::Result)?);
    let (rows, distinct) = (Name("#sw rows"), Name("#sw distinct"));
    let can_be_judged = |it: &&ResolvedConstraint| match parent_table(it) {
        Some(table) => parents.contains(&table),
        None => !matches!(it.test, Test::Reference { .. } | Test::Rooted | Test::Acyclic),
    };
    let peers = |_: &[String]| if target.key.is_none() { rows.to_string() } else { distinct.to_string() };
    let whens = flow
        .constraints
        .iter()
        .filter(can_be_judged)
        .chain(target.key.iter().filter(|_| !target.load.is_timed && target.load.sequence == 0))
        .map(|constraint| {
            let violation = compiled.violation(constraint, &peers);
            format!(
                "\n  WHEN {} THEN {} || {}",
                violation.condition,
                violation.reason,
                Text(&format!(" [{}]", constraint.name))
            )
        });
    let deletes =
        if target.load.deletes { format!("\n  WHEN {} THEN NULL", crate::flow::DELETES) } else { String::new() };
    let why =
        format!("CASE{deletes}\n  WHEN {} IS NOT NULL THEN {}{}\nEND", Name(ERRORS), reasons(), joined(whens, ""));
    let validated = format!(
        "FROM (\n  WITH {rows} AS (\n{}\n  ),\n  {distinct} AS (SELECT DISTINCT {} FROM {rows})\n  SELECT *, {why} AS \"#sw why\" FROM {rows} AS new\n)",
        indented(&format!(
            "{}\nFROM {}",
            select(&[target_columns(flow), vec![Name(ERRORS).to_string()]].concat()),
            compiled.ctes.name(result)
        )),
        names(target.datastore.columns.keys()),
    );
    let columns = || flow.body.columns.iter().filter(|column| !is_internal(column));
    let marks = ["\"#sw why\"".to_owned(), marked::digits(columns().map(|column| value_error::of_column(column)))];
    let items: Vec<String> = columns().map(|column| value_error::shown(column)).chain(marks).collect();
    let filter = if only_rejected { "\nWHERE \"#sw why\" IS NOT NULL" } else { "" };
    let sql = compiled.ctes.with(&[result], &format!("{}\n{validated}{filter}\nLIMIT {limit}", select(&items)));
    let counts = format!("SELECT CAST(count(*) AS VARCHAR), CAST(count(\"#sw why\") AS VARCHAR)\n{validated}");
    Some((
        MarkedListing { sql, columns: preview::listing(compiled, result, 0)?.columns },
        compiled.ctes.with(&[result], &counts),
    ))
}
