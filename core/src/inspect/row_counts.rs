//! What a join or filter does to the number of rows, and what a lookup finds for them.

use crate::compile::Compiled;
use crate::compile::dataset::lookup::outcome_column;
use crate::compile::value_error::{self, named};
use crate::flow::{Flow, Lookup, Node};
use crate::inspect::profile::number;
use crate::project::JoinKind;
use crate::sql::{Name, select};

/// What goes into a join or filter, and what comes out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowCounts {
    /// Of a join's left side.
    pub rows_in: u64,
    pub rows_out: u64,
    /// Of `rows_in`, those with a bad value in the condition. They are neither matched nor dropped, but go on as rejects.
    pub bad: u64,
    pub partners: Option<Partners>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Partners {
    pub right_in: u64,
    pub left_unmatched: u64,
    pub right_unmatched: u64,
    pub right_bad: u64,
}

/// The rows of each side of a join that have a partner, and the pairs that they make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pairing {
    pub left: u64,
    pub right: u64,
    pub pairs: u64,
}

impl Pairing {
    /// Whether rows of both sides come out more than once. Orders joined to their lines repeat only the orders.
    pub fn multiplies(self) -> bool {
        self.pairs > self.left.max(self.right)
    }
}

impl RowCounts {
    /// From a join's or a filter's [counts](crate::api::NodeCounts).
    pub fn read(counts: &[u64]) -> Option<Self> {
        match *counts {
            [rows_in, rows_out, bad] => Some(Self { rows_in, rows_out, bad, partners: None }),
            [rows_in, rows_out, right_in, left_unmatched, right_unmatched, bad, right_bad] => {
                let partners = Some(Partners { right_in, left_unmatched, right_unmatched, right_bad });
                Some(Self { rows_in, rows_out, bad, partners })
            }
            _ => None,
        }
    }

    /// Rows in and out don't tell whether any are repeated, since rows without a partner can hide as many repeats.
    pub fn pairing(self, kind: JoinKind) -> Option<Pairing> {
        let Partners { right_in, left_unmatched, right_unmatched, right_bad } = self.partners?;
        let alone = match kind {
            JoinKind::Semi | JoinKind::Anti => return None,
            JoinKind::Inner | JoinKind::Cross => 0,
            JoinKind::Left => left_unmatched,
            JoinKind::Right => right_unmatched,
            JoinKind::Full => left_unmatched + right_unmatched,
        };
        Some(Pairing {
            left: self.rows_in.saturating_sub(left_unmatched + self.bad),
            right: right_in.saturating_sub(right_unmatched + right_bad),
            pairs: self.rows_out.saturating_sub(alone),
        })
    }
}

/// For each join, filter and lookup of the dataset that has no errors, the query of its [counts](crate::api::NodeCounts).
/// `compiled` captures errors, and so has no node for a filter on groups or windows. Those are counted in `plain`.
pub fn queries(compiled: &Compiled, plain: &Compiled, flow: &Flow, dataset: usize) -> Vec<(Node, String)> {
    let Some(branch) = flow.body.branches.get(dataset) else { return Vec::new() };
    let joins = branch.joins.iter().map(|join| Node::Join { dataset, index: join.index });
    let filters = branch.filters.iter().map(|filter| Node::Filter { dataset, index: filter.index });
    let effects = joins
        .chain(filters)
        .filter_map(|node| effect(compiled, &node).or_else(|| effect(plain, &node)).map(|sql| (node, sql)));
    let lookups = branch.lookups.iter().filter_map(|lookup| {
        let node = Node::Lookup { dataset, alias: lookup.alias.clone() };
        let place = node.place(&flow.body.name);
        let has_errors = compiled.diagnostics.iter().any(|found| found.is_error() && found.place.is_within(&place));
        // With errors it matches nothing, which is not worth a count.
        let is_sound = !has_errors && lookup.inputs().next().is_some();
        outcomes(compiled, &node, lookup).filter(|_| is_sound).map(|sql| (node, sql))
    });
    effects.chain(lookups).collect()
}

/// From the rows of one of the [`queries`].
pub fn numbers(rows: &[Vec<Option<String>>]) -> Vec<u64> {
    rows.iter().flatten().map(number).collect()
}

fn outcomes(compiled: &Compiled, node: &Node, lookup: &Lookup) -> Option<String> {
    let (relation, among) = (compiled.nodes.get(node)?, &compiled.reads.get(lookup.read)?.relation);
    let (outcome, error) = (outcome_column(&lookup.alias), Name(relation.row_errors.last()?));
    let outcome = Name(&outcome);
    let sound = ["matched", "not assigned", "missing"].map(|word| format!("{error} IS NULL AND {outcome} = '{word}'"));
    let bad = ["<>", "="].map(|sign| format!("{error} IS NOT NULL AND {outcome} {sign} 'matched'"));
    let counts = sound.iter().chain(&bad).map(|test| format!("CAST(count(*) FILTER (WHERE {test}) AS VARCHAR)"));
    let counts: Vec<String> = counts.chain([count(&compiled.ctes.name(among))]).collect();
    Some(compiled.ctes.with(&[relation, among], &format!("{}\nFROM {}", select(&counts), compiled.ctes.name(relation))))
}

fn count(from: &str) -> String {
    format!("(SELECT CAST(count(*) AS VARCHAR) FROM {from})")
}

/// As subqueries: the rows that lack an error, and those that have it.
fn parted(rows: &str, error: Option<&String>) -> [String; 2] {
    ["IS NULL", "IS NOT NULL"].map(|test| format!("(FROM {rows} WHERE {} {test})", error.map_or("NULL", |it| it)))
}

/// Gives a join's or a filter's counts as one row of text.
fn effect(compiled: &Compiled, node: &Node) -> Option<String> {
    let (output, (inputs, condition)) = (compiled.nodes.get(node)?, compiled.inputs.get(node)?);
    let is_new = |error: &&String| inputs.iter().all(|input| !input.row_errors.contains(error));
    let error = value_error::first(named(output.row_errors.iter().filter(is_new)));
    let (first, [out, bad]) =
        (compiled.ctes.name(inputs.first()?), parted(&compiled.ctes.name(output), error.as_ref()));
    let mut counts = vec![count(&first), count(&out)];
    if let Some(second) = inputs.get(1).map(|second| compiled.ctes.name(second)) {
        let (condition, [left, right]) =
            compiled.comparisons.get(&output.cte).cloned().unwrap_or_else(|| (condition.clone(), [None, None]));
        let ([left, left_bad], [right, right_bad]) = (parted(&first, left.as_ref()), parted(&second, right.as_ref()));
        let unmatched = |from: &str, other: &str| format!("{from} ANTI JOIN {other} ON {condition}");
        counts.extend(
            [second, unmatched(&left, &right), unmatched(&right, &left), left_bad, right_bad].map(|it| count(&it)),
        );
    } else {
        counts.push(count(&bad));
    }
    Some(compiled.ctes.with(&inputs.iter().chain([output]).collect::<Vec<_>>(), &select(&counts)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Left rows, rows out, right rows, and the unmatched of each side.
    fn multiplies(counts: [u64; 5], kind: JoinKind) -> bool {
        RowCounts::read(&[&counts[..], &[0, 0]].concat()).unwrap().pairing(kind).unwrap().multiplies()
    }

    #[test]
    fn one_to_many_multiplies_nothing_from_either_side() {
        assert!(!multiplies([1000, 2614, 2614, 0, 0], JoinKind::Inner));
        assert!(!multiplies([2614, 2614, 1000, 0, 0], JoinKind::Inner));
        assert!(!multiplies([1, 50, 50, 0, 0], JoinKind::Cross));
    }

    #[test]
    fn one_repeated_member_of_a_dimension_multiplies_its_facts() {
        assert!(multiplies([1000, 1010, 101, 0, 0], JoinKind::Inner));
    }

    #[test]
    fn a_repeat_is_seen_even_where_unmatched_rows_hide_it() {
        assert!(multiplies([4, 4, 4, 2, 2], JoinKind::Inner));
    }

    #[test]
    fn rows_that_an_outer_join_keeps_are_no_repeats() {
        assert!(!multiplies([3, 5, 4, 1, 2], JoinKind::Full));
        assert!(!multiplies([3, 4, 4, 1, 2], JoinKind::Right));
        assert!(!multiplies([3, 3, 2, 1, 0], JoinKind::Left));
        assert!(multiplies([3, 5, 2, 1, 0], JoinKind::Left));
    }
}
