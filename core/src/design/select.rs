//! A flow as the one `SELECT` that a person would write for it, in the user's own expressions. It is there to be read:
//! what runs comes from [`compile`](crate::compile), which also converts values and keeps bad rows.

use crate::compile::dataset::mapping::is_key;
use crate::expr::{column_text, name_text, table_text, word_text};
use crate::flow::{Body, Bound, Branch, Flow, Input, Level, Lookup, Origin, Read, is_bookkeeping};
use crate::project::{Location, QUERY_ALIAS, Role, SetOperator};
use crate::sql::{indented, joined, subquery};

/// `None` until a column is mapped.
pub fn select(flow: &Flow) -> Option<String> {
    // A query that stands alone is the flow.
    if let ([branch], [Body { query: Some(own), columns, .. }]) = (&flow.body.branches[..], &flow.steps[..])
        && (branch.lookups.is_empty() && branch.filters.is_empty() && !flow.body.distinct)
        && flow.body.columns.iter().filter(|it| !is_bookkeeping(it)).count() == columns.len()
        && branch
            .mappings
            .iter()
            .all(|it| is_bookkeeping(&it.column) || it.value.text == column_text(QUERY_ALIAS, &it.column))
    {
        return Some(own.query.text().trim_end().to_owned());
    }
    let step = |step: &Body| Some(format!("{} AS {}", name_text(&step.name), subquery(&query(flow, step)?)));
    let steps: Vec<String> = flow.steps.iter().filter_map(step).collect();
    let with = if steps.is_empty() { String::new() } else { format!("WITH {}\n", steps.join(",\n")) };
    Some(with + &query(flow, &flow.body)?)
}

/// For a SQL step, which names its datastores and reusable steps, and gets their filtered rows.
pub(super) fn own_query(flow: &Flow) -> Option<String> {
    let mut flow = flow.clone();
    for read in &mut flow.reads {
        (read.filters, read.location) = (Vec::new(), Location::Files(String::new()));
    }
    query(&flow, &flow.body)
}

fn query(flow: &Flow, body: &Body) -> Option<String> {
    if let Some(own) = &body.query {
        return own.query.text().get(..own.query.tokens().last()?.range.end).map(str::to_owned);
    }
    let columns: Vec<&String> = body.columns.iter().filter(|column| !is_bookkeeping(column)).collect();
    let is_alone = body.branches.len() == 1;
    let mut sql = String::new();
    for branch in body.branches.iter().filter(|_| !columns.is_empty()) {
        let own = dataset(flow, branch, &columns, body.distinct && is_alone);
        sql = match branch.operator {
            _ if sql.is_empty() => own,
            // It binds tighter than the others.
            SetOperator::Intersect => format!("{}\nINTERSECT\n{own}", subquery(&sql)),
            other => format!("{sql}\n{}\n{own}", other.word().replace('_', " ").to_uppercase()),
        };
    }
    match sql.is_empty() {
        true => None,
        false if body.distinct && !is_alone => Some(format!("SELECT DISTINCT *\nFROM {}", subquery(&sql))),
        false => Some(sql),
    }
}

/// A comment in it must not swallow what follows.
fn text(bound: &Bound) -> String {
    let text = bound.text.trim();
    if text.lines().last().is_some_and(|line| line.contains("--")) { format!("{text}\n") } else { text.to_owned() }
}

/// As an operand of a comparison.
fn operand(bound: &Bound) -> String {
    if bound.expression.is_column() { text(bound) } else { format!("({})", text(bound)) }
}

fn clause<'a>(keyword: &str, conditions: impl IntoIterator<Item = &'a Bound>) -> String {
    match &Vec::from_iter(conditions)[..] {
        [] => String::new(),
        [only] => format!("\n{keyword} {}", text(only)),
        all => format!("\n{keyword} {}", joined(all.iter().map(|it| operand(it)), "\n  AND ")),
    }
}

fn dataset(flow: &Flow, branch: &Branch, columns: &[&String], is_distinct: bool) -> String {
    let item = |column: &&String| {
        let (name, mapping) = (name_text(column), branch.mappings.iter().find(|it| it.column == **column));
        match mapping.map(|it| &it.value) {
            Some(value) if value.expression.is_column() && text(value).ends_with(&format!(".{name}")) => text(value),
            value => format!("{} AS {name}", value.map_or("NULL".to_owned(), text)),
        }
    };
    let distinct = if is_distinct { " DISTINCT" } else { "" };
    let mut sql = format!("SELECT{distinct}\n{}", indented(&joined(columns.iter().map(item), ",\n")));
    let mut conditions = Vec::new();
    sql.extend(branch.root.map(|root| format!("\nFROM {}", input(flow, branch, root, &mut conditions))));
    sql.extend(branch.lookups.iter().map(|it| lookup(&flow.reads[it.read], it)));
    let filters = |level| branch.filters.iter().map(|it| &it.condition).filter(move |it| it.level() == level);
    sql += &clause("WHERE", conditions.into_iter().chain(filters(Level::Row)));
    let keys = joined(branch.mappings.iter().filter(|it| is_key(branch, it)).map(|it| text(&it.value)), ", ");
    sql.extend((!keys.is_empty()).then(|| format!("\nGROUP BY {keys}")));
    sql + &clause("HAVING", filters(Level::Group)) + &clause("QUALIFY", filters(Level::Window))
}

/// A table has its own name, and anything else that of its datastore.
fn datastore(read: &Read) -> String {
    let name = match read.table() {
        Some(table) => column_text(&table.schema, &table.name),
        None => table_text(&read.reference.to_string()),
    };
    if read.filters.is_empty() {
        name
    } else {
        subquery(&format!("SELECT * FROM {name}{}", clause("WHERE", &read.filters)))
    }
}

/// A join of two sides that are together already adds its condition to `conditions`.
fn input<'a>(flow: &Flow, branch: &'a Branch, of: Input, conditions: &mut Vec<&'a Bound>) -> String {
    let join = match of {
        Input::Join(index) => &branch.joins[index],
        Input::Source(index) => {
            let source = &branch.sources[index];
            let name = match source.origin {
                Origin::Read(read) => datastore(&flow.reads[read]),
                Origin::Step(step) => word_text(&flow.steps[step].name),
            };
            return format!("{name} AS {}", word_text(&source.alias));
        }
    };
    let left = input(flow, branch, join.left, conditions);
    let Some(right) = join.right else {
        conditions.extend(&join.condition);
        return left;
    };
    let other = input(flow, branch, right, conditions);
    let other = if matches!(right, Input::Join(_)) { subquery(&other) } else { other };
    format!("{left}\n{} JOIN {other}{}", join.kind.word().to_uppercase(), clause("  ON", &join.condition))
}

fn lookup(read: &Read, lookup: &Lookup) -> String {
    let column = |name: &String| column_text(&lookup.alias, name);
    let within = |value: &Bound, from: &String, to: &String| {
        let (value, from, to) = (operand(value), column(from), column(to));
        [format!("({from} IS NULL OR {from} <= {value})"), format!("({to} IS NULL OR {value} < {to})")]
    };
    let mut tests: Vec<String> =
        lookup.matches.iter().map(|(name, it)| format!("{} = {}", column(name), operand(it))).collect();
    match (&lookup.at, read.datastore.validity(), read.datastore.with_role(Role::Current)) {
        (Some(at), Some((from, to)), _) => tests.extend(within(at, from, to)),
        (_, _, Some((current, _))) => tests.push(column(current)),
        (_, Some((_, to)), _) => tests.push(format!("({0} IS NULL OR year({0}) = 9999)", column(to))),
        _ => {}
    }
    tests.extend(lookup.range.iter().flat_map(|(value, [from, to])| within(value, from, to)));
    let tests = if tests.is_empty() { "false".to_owned() } else { tests.join("\n  AND ") };
    let note = match read.datastore.is_dimension() {
        true => "-- A lookup: without a match, a row gets the member Missing or Not assigned.",
        false => "-- A lookup: a row with several matches is a reject.",
    };
    format!("\n{note}\nLEFT JOIN {} AS {}\n  ON {tests}", datastore(read), name_text(&lookup.alias))
}
