//! DuckDB as it is in the browser: how it is confined, and what it lacks.

use crate::flow::{Flow, Lookup, Test};
use crate::types::{DataType, Kind};
use crate::warehouse::duckdb::session::KEEP_TRY;

/// SQL may come from a stranger's link. The order matters: each of the last two forbids what precedes it.
const LOCK: &str = "
    SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false;
    SET allow_community_extensions = false;
    SET allowed_directories = ['samples/'];
    SET enable_external_access = false;
    SET lock_configuration = true;";

/// From here on it reaches no URL, no extension and no file outside `samples/`.
pub fn confine() -> String {
    format!("{KEEP_TRY};{LOCK}")
}

pub fn is_beyond(data_type: &DataType) -> bool {
    data_type.kind() == Kind::TimestampWithZone || data_type.label() == "json"
}

/// DuckDB in the browser has no time zones and no JSON. It would refuse some of this, and take the rest as UTC.
pub fn needs_server(flow: &Flow) -> bool {
    const SIGNS: [&str; 9] = [
        "timezone",
        "timestamptz",
        "timetz",
        "to_timestamp",
        "now(",
        "current_timestamp",
        "transaction_timestamp",
        "json",
        "->",
    ];
    let datastores = flow.reads.iter().map(|read| &read.datastore).chain(flow.target.iter().map(|t| &t.datastore));
    let types = datastores.flat_map(|datastore| datastore.columns.values().map(|column| &column.data_type));
    let expressions = flow.branches().flat_map(|branch| {
        let conditions = branch.joins.iter().filter_map(|join| join.condition.as_ref());
        let conditions = conditions.chain(branch.lookups.iter().flat_map(Lookup::inputs));
        conditions.chain(branch.filters.iter().map(|f| &f.condition)).chain(branch.mappings.iter().map(|m| &m.value))
    });
    let checks =
        flow.constraints.iter().filter_map(|it| if let Test::Check(check) = &it.test { Some(&**check) } else { None });
    let expressions = expressions.chain(checks).chain(flow.reads.iter().flat_map(|read| &read.filters));
    let mut texts = expressions.map(|it| it.text.to_lowercase().replace(char::is_whitespace, ""));
    types.chain(flow.variables.iter().map(|variable| &variable.data_type)).any(is_beyond)
        || texts.any(|text| SIGNS.iter().any(|sign| text.contains(sign)))
}
