//! DuckDB's functions as an editor needs them: which there are, and where a misspelt one stands.

use crate::diagnostic::Diagnostic;
use crate::expr::Expression;
use crate::expr::functions::is_refused;
use crate::project::same_name;

/// Gives the name, parameters and description of each function's shortest form.
pub const FUNCTIONS: &str = "SELECT function_name,
  arg_min(array_to_string(parameters, ', '), len(parameters)),
  arg_min(description, len(parameters))
FROM duckdb_functions()
WHERE function_type IN ('scalar', 'aggregate', 'macro') AND schema_name = 'main'
  AND regexp_full_match(function_name, '[a-z][a-z0-9_]*')
GROUP BY 1
ORDER BY 1";

/// These are a part of DuckDB's grammar, so its catalogue doesn't have them.
const SYNTAX: [[&str; 3]; 6] = [
    ["cast", "value AS type", "Converts a value, and fails if it can't."],
    ["coalesce", "value, …", "The first value that is not NULL."],
    ["extract", "part FROM date", "A part of a date or time, such as its year."],
    ["if", "condition, then, else", "One of two values."],
    ["ifnull", "value, other", "The other value where the first is NULL."],
    ["try_cast", "value AS type", "Converts a value, and gives NULL if it can't."],
];

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub parameters: String,
    pub description: String,
}

/// Those that an expression may call, from the rows of [`FUNCTIONS`].
pub fn functions(rows: Vec<Vec<Option<String>>>) -> Vec<Function> {
    let syntax = SYNTAX.iter().filter(|_| !rows.is_empty()).map(|row| row.map(|text| Some(text.to_owned())).to_vec());
    let function = |row: Vec<Option<String>>| {
        let [name, parameters, description] = <[_; 3]>::try_from(row).ok()?.map(Option::unwrap_or_default);
        (!is_refused(&name)).then_some(Function { name, parameters, description })
    };
    syntax.collect::<Vec<_>>().into_iter().chain(rows).filter_map(function).collect()
}

/// Gives an unknown function its range in `text`, which may have been edited since DuckDB saw it.
pub fn pinpointed(found: Diagnostic, text: &str) -> Diagnostic {
    let Some(name) = &found.unknown_function else { return found };
    if found.range.is_some() {
        return Diagnostic { message: format!("there is no function `{name}`"), ..found };
    }
    let calls = Expression::parse(text).map(|expression| expression.functions).unwrap_or_default();
    let Some(call) = calls.into_iter().find(|call| same_name(&call.name, name)) else { return found };
    Diagnostic { range: Some(call.range), message: format!("there is no function `{name}`"), ..found }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Place;
    use crate::sql::{Cause, SqlError};

    #[test]
    fn an_unknown_function_is_found_where_it_is_called() {
        let cause = Cause::UnknownFunction { name: "lowr".to_owned(), nearest: Some("lower".to_owned()) };
        let found = SqlError::new(cause, String::new()).at(&Place::default());
        let found = pinpointed(found, "'é' || lowr || LOWR (x)");
        assert_eq!((found.range, found.fix.as_deref()), (Some(16..20), Some("lower")));
    }
}
