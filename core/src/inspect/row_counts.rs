//! What a join or filter does to the number of rows, and what a lookup finds for them.

use crate::compile::Compiled;
use crate::compile::dataset::lookup::outcome_column;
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
    pub partners: Option<Partners>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Partners {
    pub right_in: u64,
    pub left_unmatched: u64,
    pub right_unmatched: u64,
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
        let (&[rows_in, rows_out], rest) = counts.split_first_chunk()?;
        let partners = rest.first_chunk().map(|&[right_in, left_unmatched, right_unmatched]| Partners {
            right_in,
            left_unmatched,
            right_unmatched,
        });
        Some(Self { rows_in, rows_out, partners })
    }

    /// Rows in and out don't tell whether any are repeated, since rows without a partner can hide as many repeats.
    pub fn pairing(self, kind: JoinKind) -> Option<Pairing> {
        let Partners { right_in, left_unmatched, right_unmatched } = self.partners?;
        let alone = match kind {
            JoinKind::Semi | JoinKind::Anti => return None,
            JoinKind::Inner | JoinKind::Cross => 0,
            JoinKind::Left => left_unmatched,
            JoinKind::Right => right_unmatched,
            JoinKind::Full => left_unmatched + right_unmatched,
        };
        Some(Pairing {
            left: self.rows_in.saturating_sub(left_unmatched),
            right: right_in.saturating_sub(right_unmatched),
            pairs: self.rows_out.saturating_sub(alone),
        })
    }
}

/// For each join, filter and lookup of the dataset that has no errors, the query of its [counts](crate::api::NodeCounts).
pub fn queries(compiled: &Compiled, flow: &Flow, dataset: usize) -> Vec<(Node, String)> {
    let Some(branch) = flow.body.branches.get(dataset) else { return Vec::new() };
    let joins = branch.joins.iter().map(|join| Node::Join { dataset, index: join.index });
    let filters = branch.filters.iter().map(|filter| Node::Filter { dataset, index: filter.index });
    let effects = joins.chain(filters).filter_map(|node| effect(compiled, &node).map(|sql| (node, sql)));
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
    let outcome = outcome_column(&lookup.alias);
    let count = |word| format!("CAST(count(*) FILTER (WHERE {} = '{word}') AS VARCHAR)", Name(&outcome));
    let mut counts = ["matched", "not assigned", "missing"].map(count).to_vec();
    counts.push(format!("(SELECT CAST(count(*) AS VARCHAR) FROM {})", compiled.ctes.name(among)));
    Some(compiled.ctes.with(&[relation, among], &format!("{}\nFROM {}", select(&counts), compiled.ctes.name(relation))))
}

/// Gives one row of counts, as text. For a filter: rows in, rows out. For a join: left rows in, rows out,
/// right rows in, left rows with no partner, right rows with no partner.
fn effect(compiled: &Compiled, node: &Node) -> Option<String> {
    let (output, (inputs, condition)) = (compiled.nodes.get(node)?, compiled.inputs.get(node)?);
    let count = |from: String| format!("(SELECT CAST(count(*) AS VARCHAR) FROM {from})");
    let first = compiled.ctes.name(inputs.first()?);
    let mut counts = vec![count(first.clone()), count(compiled.ctes.name(output))];
    if let Some(second) = inputs.get(1).map(|second| compiled.ctes.name(second)) {
        let unmatched = |from: &str, other: &str| count(format!("{from} ANTI JOIN {other} ON {condition}"));
        counts.extend([count(second.clone()), unmatched(&first, &second), unmatched(&second, &first)]);
    }
    Some(compiled.ctes.with(&inputs.iter().chain([output]).collect::<Vec<_>>(), &select(&counts)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Left rows, rows out, right rows, and the unmatched of each side.
    fn multiplies(counts: [u64; 5], kind: JoinKind) -> bool {
        RowCounts::read(&counts).unwrap().pairing(kind).unwrap().multiplies()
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
