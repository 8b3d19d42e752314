//! A column's profile: its range, and a histogram or its commonest values.

use crate::compile::Compiled;
use crate::compile::ctes::Relation;
use crate::flow::Node;
use crate::sql::{Name, indented};
use crate::types::{DataType, Kind};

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

pub(crate) fn number(cell: &Option<String>) -> u64 {
    cell.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default()
}

impl Profile {
    /// From the rows of [`profile`].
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

/// Where a value lies along a histogram. Halved, so that no difference of two overflows.
fn position(data_type: &DataType) -> &'static str {
    match data_type.kind() {
        Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float => "CAST(v AS DOUBLE) / 2",
        Kind::Date | Kind::Time | Kind::Timestamp => "epoch(v)",
        _ => "NULL::DOUBLE",
    }
}

/// The query for [`Profile::read`]. `None` if the node has no such column.
pub fn profile(compiled: &Compiled, node: &Node, column: &str) -> Option<String> {
    profile_of(compiled, compiled.nodes.get(node)?, column)
}

/// As [`profile`], for a datastore before its filters.
pub fn read_profile(compiled: &Compiled, read: usize, column: &str) -> Option<String> {
    profile_of(compiled, &compiled.reads.get(read)?.relation, column)
}

fn profile_of(compiled: &Compiled, relation: &Relation, column: &str) -> Option<String> {
    let data_type = &relation.fields.iter().find(|field| field.name == column)?.data_type;
    let (value, from, x) = (Name(column), compiled.ctes.name(relation), position(data_type));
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
    Some(compiled.ctes.with(&[relation], &query))
}
