//! Shows that keys of whole numbers are unique without sorting them. Where they lie close together, each possible key
//! gets one bit, and the keys are unique if as many bits are set as there are rows.

use crate::load::LoadContext;
use crate::sql::{Name, joined};
use crate::types::Kind;

/// With more possible keys than this for each row, the bits would take more room than the keys.
const BITS_A_ROW: u32 = 64;
/// The variable with each column's least value and number of possible values. It is NULL where those are too many.
const RANGES: &str = "getvariable('key_ranges')";

/// A query that gives a row if no two of `rows` have one key. It may give none though that is so. `None` for other types.
pub fn proof(step: &LoadContext, key: &[String], rows: &str) -> Option<String> {
    if !step.flow.takes_shortcuts || !key.iter().all(|it| matches!(step.data_type(it).kind(), Kind::Integer { .. })) {
        return None;
    }
    let size = |column: &String| format!("(max({0}) - CAST(min({0}) AS DOUBLE) + 1)", Name(column));
    let range = |column: &String| {
        let [least, largest] = ["min", "max"].map(|end| format!("TRY_CAST({end}({}) AS BIGINT)", Name(column)));
        format!("[{least}, TRY_CAST(CAST({largest} AS HUGEINT) - {least} + 1 AS BIGINT)]")
    };
    let bit = key.iter().zip(1..).fold("0".to_owned(), |bit, (column, at)| {
        format!("({bit} * {RANGES}[{at}][2] + (TRY_CAST({} AS BIGINT) - {RANGES}[{at}][1]))", Name(column))
    });
    Some(format!(
        "SET VARIABLE key_ranges = (SELECT if({} <= {BITS_A_ROW} * count(*), [{}], NULL) FROM {rows});
SELECT 'each key has a bit of its own' FROM (
  SELECT bit_or(CAST(1 AS UBIGINT) << CAST(bit & 63 AS UBIGINT)) AS bits, count(*) AS n
  FROM (SELECT {bit} AS bit FROM {rows} WHERE {RANGES} IS NOT NULL) GROUP BY bit >> 6
)
HAVING sum(bit_count(bits)) = sum(n)",
        joined(key.iter().map(size), " * "),
        joined(key.iter().map(range), ", ")
    ))
}
