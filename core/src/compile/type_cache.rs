//! Types come from DuckDB, and `core` does no I/O. So compiling asks questions, the caller puts them to DuckDB,
//! and compiles again with the answers until no question is left. TypeCache hold for good, so they can be kept.

use std::collections::HashMap;

use crate::sql::joined;

/// Its query reads no table or file, and has one column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeQuery {
    /// The query gives one text value.
    Value(String),
    Type(String),
}

impl TypeQuery {
    /// Gives the answer.
    pub fn sql(&self) -> String {
        match self {
            Self::Value(query) => query.clone(),
            Self::Type(query) => format!("SELECT column_type FROM (DESCRIBE {query}) LIMIT 1"),
        }
    }

    /// Gives a row with the answer to each, several times as quickly as asking one by one. It fails if any would.
    /// `None` unless all are about types.
    pub fn together(questions: &[Self]) -> Option<String> {
        let item = |question: &Self| match question {
            Self::Type(query) => Some(format!("({query})")),
            Self::Value(_) => None,
        };
        let items: Vec<String> = questions.iter().map(item).collect::<Option<_>>()?;
        Some(format!("SELECT column_type FROM (DESCRIBE SELECT {})", joined(items, ", ")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct TypeCache(HashMap<TypeQuery, Result<String, String>>);

impl TypeCache {
    /// Takes the value that the question gave, or DuckDB's error.
    pub fn insert(&mut self, question: TypeQuery, answer: Result<String, String>) {
        self.0.insert(question, answer.map_err(|error| tidy_error(&error)));
    }

    /// Notes the question if it has no answer yet.
    pub(crate) fn ask(&self, question: TypeQuery, open: &mut Vec<TypeQuery>) -> Result<&str, Stop> {
        match self.0.get(&question) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(error)) => Err(Stop::Refused(error.clone())),
            None => {
                if !open.contains(&question) {
                    open.push(question);
                }
                Err(Stop::Waiting)
            }
        }
    }
}

/// Why an expression has no SQL.
pub(crate) enum Stop {
    /// For an answer, or for an error elsewhere to be mended.
    Waiting,
    Refused(String),
}

/// DuckDB's error without what concerns generated SQL, which the user didn't write.
pub fn tidy_error(error: &str) -> String {
    if error.contains(crate::compile::expression::arithmetic::DIVISION_BY_ZERO) {
        return crate::compile::expression::arithmetic::DIVISION_BY_ZERO.to_owned();
    }
    let error = error.trim_start_matches("Error: ");
    let error = error.split_once(" Error: ").filter(|(kind, _)| kind.len() < 24).map_or(error, |(_, rest)| rest);
    let ends = ["\nLINE ", "Candidate functions", "Either add it to the GROUP BY", " You might need to add explicit"];
    let end = ends.iter().filter_map(|end| error.find(end)).min().unwrap_or(error.len());
    let tidy = error[..end].split_whitespace().collect::<Vec<_>>().join(" ");
    match tidy.split_once(" must appear in the GROUP BY") {
        Some((column, _)) => format!("{column} must be inside an aggregate, or have a mapping of its own to group by"),
        None => tidy,
    }
}
