//! What a preview tells of its rows as a whole: a column's profile, and what a join or filter does.

use super::Compiled;
use super::ctes::Relation;
use super::quote::{Name, indented};
use super::{DataType, Kind};
use crate::api::Types;
use crate::flow::Node;
use crate::project::JoinKind;

const BINS: usize = 12;
const COMMONEST: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub rows: u64,
    pub nulls: u64,
    pub distinct: u64,
    /// The least and the greatest value.
    pub range: Option<(String, String)>,
    /// Whether `bars` are equal parts of the range, in order. Otherwise they are the commonest values.
    pub is_histogram: bool,
    pub bars: Vec<Bar>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bar {
    pub label: String,
    pub rows: u64,
}

fn number(cell: &Option<String>) -> u64 {
    cell.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default()
}

impl Profile {
    /// From the rows of [`Compiled::profile`].
    pub fn read(rows: &[Vec<Option<String>>]) -> Self {
        let (mut profile, mut bins) = (Self::default(), vec![Bar::default(); BINS]);
        for row in rows {
            let [Some(kind), position, count, values, low, high] = &row[..] else { continue };
            let (rows, range) = (number(count), low.clone().zip(high.clone()));
            let label = range.clone().map(|(low, high)| if low == high { low } else { format!("{low} to {high}") });
            let bar = Bar { label: label.unwrap_or_default(), rows };
            match (kind.as_str(), bins.get_mut(number(position) as usize)) {
                ("all", _) => {
                    (profile.rows, profile.nulls) = (rows, number(position));
                    (profile.distinct, profile.range) = (number(values), range);
                }
                ("bin", Some(bin)) => *bin = bar,
                _ => profile.bars.push(bar),
            }
        }
        profile.is_histogram = profile.distinct > COMMONEST as u64 && bins.iter().any(|bin| bin.rows > 0);
        if profile.is_histogram {
            profile.bars = bins;
        }
        profile
    }
}

/// What goes into a join or filter, and what comes out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tally {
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

impl Tally {
    /// From the row of [`Compiled::effect`].
    pub fn read(row: &[Option<String>]) -> Option<Self> {
        let counts: Vec<u64> = row.iter().map(number).collect();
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

/// Where a value lies along a histogram. Halved, so that no difference of two overflows.
fn position(data_type: &DataType) -> &'static str {
    match data_type.kind() {
        Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float => "CAST(v AS DOUBLE) / 2",
        Kind::Date | Kind::Time | Kind::Timestamp => "epoch(v)",
        _ => "NULL::DOUBLE",
    }
}

impl Compiled {
    /// The query for [`Profile::read`]. `None` if the node has no such column.
    pub fn profile(&self, node: &Node, column: &str) -> Option<String> {
        self.profile_of(self.nodes.get(node)?, column)
    }

    /// As [`Compiled::profile`], for a datastore before its filters.
    pub fn read_profile(&self, read: usize, column: &str) -> Option<String> {
        self.profile_of(&self.reads.get(read)?.relation, column)
    }

    fn profile_of(&self, relation: &Relation, column: &str) -> Option<String> {
        let data_type = &relation.fields.iter().find(|field| field.name == column)?.data_type;
        let (value, from, x) = (Name(column), self.ctes.name(relation), position(data_type));
        let (counts, bins, last) = (Name("#sw counts"), Name("#sw bins"), BINS - 1);
        let parts = format!(
            "WITH {counts} AS MATERIALIZED (SELECT v, count(*) AS n FROM (SELECT {value} AS v FROM {from}) GROUP BY v),
{bins} AS (
  SELECT v, n, (x - min(x) OVER ()) / nullif(max(x) OVER () - min(x) OVER (), 0) AS part
  FROM (SELECT *, {x} AS x FROM {counts}) WHERE isfinite(x)
)
SELECT 'all' AS kind, sum(n) FILTER (WHERE v IS NULL) AS place, sum(n), count(v), min(v), max(v) FROM {counts}
UNION ALL
SELECT 'bin', least(CAST(floor(part * {BINS}) AS INTEGER), {last}), sum(n), NULL, min(v), max(v)
FROM {bins} WHERE part IS NOT NULL GROUP BY 2
UNION ALL
(SELECT 'top', row_number() OVER (ORDER BY n DESC, v), n, NULL, v, v FROM {counts} WHERE v IS NOT NULL ORDER BY 2 LIMIT {COMMONEST})"
        );
        let query = format!("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (\n{}\n) ORDER BY kind, place", indented(&parts));
        Some(self.ctes.with(&[relation], &query))
    }

    /// What the server tells a browser whose DuckDB can't bind the flow.
    pub fn into_types(self) -> Types {
        Types { types: self.types.into_iter().collect(), diagnostics: self.diagnostics }
    }

    /// It has no queries.
    pub fn from_types(Types { types, diagnostics }: Types) -> Self {
        Self { types: types.into_iter().collect(), diagnostics, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Left rows, rows out, right rows, and the unmatched of each side.
    fn multiplies(counts: [u64; 5], kind: JoinKind) -> bool {
        Tally::read(&counts.map(|count| Some(count.to_string()))).unwrap().pairing(kind).unwrap().multiplies()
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
