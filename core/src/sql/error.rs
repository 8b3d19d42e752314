//! An error of DuckDB's as data. What is done about one follows from its [`Cause`], and never from its sentence.

use std::fmt::{self, Display, Formatter};

use serde::Deserialize;

use crate::diagnostic::{Diagnostic, Place};
use crate::expr::functions::is_refused;

/// Every DuckDB needs this before its settings are locked. It holds for all of its connections.
pub const ERRORS_AS_JSON: &str = "SET GLOBAL errors_as_json = true";

#[derive(Clone, Debug, PartialEq)]
pub struct SqlError {
    pub cause: Cause,
    /// In full. `Display` shortens it.
    pub message: String,
    /// Where in the statement it is: the character for an error of syntax, and otherwise the byte.
    pub position: Option<usize>,
    pub is_of_syntax: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// A value doesn't convert, is out of range, or is refused by a function such as `error`. These are the errors
    /// that `try` catches.
    BadData,
    UnknownFunction {
        name: String,
        nearest: Option<String>,
    },
    /// The operating system refused, with this number.
    System {
        errno: i32,
    },
    Other,
}

/// DuckDB's own fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    exception_type: String,
    exception_message: String,
    error_subtype: String,
    r#type: String,
    name: String,
    candidates: String,
    call: String,
    errno: String,
    position: String,
}

impl Report {
    /// DuckDB sends `JSON` or `TYPE Error: JSON`. An appender, and a message that itself starts with a brace, come
    /// as `TYPE Error: MESSAGE`.
    fn read(sent: &str) -> Self {
        let is_type = |label: &str| label.chars().all(|c| c.is_ascii_alphabetic() || c == ' ');
        let (label, body) = sent.split_once(" Error: ").filter(|(label, _)| is_type(label)).unwrap_or(("", sent));
        let report = serde_json::from_str::<Self>(body).ok().filter(|report| !report.exception_type.is_empty());
        report.unwrap_or_else(|| Self {
            exception_type: label.to_owned(),
            exception_message: body.to_owned(),
            ..Self::default()
        })
    }
}

impl SqlError {
    pub fn new(cause: Cause, message: String) -> Self {
        Self { cause, message, position: None, is_of_syntax: false }
    }

    pub fn parse(sent: &str) -> Self {
        let mut report = Report::read(sent);
        // In the browser, a syntax error of a query that can be cancelled is encoded twice.
        if let Ok(inner) = serde_json::from_str::<Report>(&report.exception_message)
            && inner.exception_type == report.exception_type
        {
            report = inner;
        }
        let cause = match (report.exception_type.as_str(), report.r#type.as_str()) {
            ("Conversion" | "Out of Range" | "Invalid Input" | "Divide by Zero", _) => Cause::BadData,
            ("Catalog", "Scalar Function" | "Aggregate Function") if report.error_subtype == "MISSING_ENTRY" => {
                let is_callable = |name: &&str| !name.is_empty() && !name.contains('.') && !is_refused(name);
                let nearest = report.candidates.split(',').map(str::trim).find(is_callable).map(str::to_owned);
                Cause::UnknownFunction { name: report.name, nearest }
            }
            _ => report.errno.parse().map_or(Cause::Other, |errno| Cause::System { errno }),
        };
        let message = match report.error_subtype.as_str() {
            // DuckDB's own sentence goes on to list every form of the function.
            "NO_MATCHING_FUNCTION" => {
                format!("No function matches the given name and argument types '{}'.", report.call)
            }
            _ => report.exception_message,
        };
        let (position, is_of_syntax) = (report.position.parse().ok(), report.exception_type == "Parser");
        Self { cause, message: without_stack_trace(&message).to_owned(), position, is_of_syntax }
    }

    /// For an error in the expression at that place.
    pub fn at(&self, place: &Place) -> Diagnostic {
        let found = place.error(self.to_string());
        match self.cause.clone() {
            Cause::UnknownFunction { name, nearest } => {
                Diagnostic { unknown_function: Some(name), fix: nearest, ..found }
            }
            _ => found,
        }
    }
}

impl Display for SqlError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&shortened_for_display(&self.message))
    }
}

/// An internal error has one after its sentence, or as a field of the error that it quotes.
fn without_stack_trace(message: &str) -> &str {
    let starts =
        ["Stack Trace:", "\"stack_trace", "\\\"stack_trace"].into_iter().filter_map(|start| message.find(start));
    starts.min().map_or(message, |start| message[..start].trim_end_matches("\\n").trim_end().trim_end_matches(','))
}

/// On one line, and without advice on generated SQL, which the user didn't write. DuckDB has no field for these parts.
fn shortened_for_display(message: &str) -> String {
    let ends = ["\nLINE ", "Candidate functions", "Either add it to the GROUP BY", " You might need to add explicit"];
    let end = ends.iter().filter_map(|end| message.find(end)).min().unwrap_or(message.len());
    let line = message[..end].split_whitespace().collect::<Vec<_>>().join(" ");
    match line.split_once(" must appear in the GROUP BY") {
        Some((column, _)) => format!("{column} must be inside an aggregate, or have a mapping of its own to group by"),
        None => line,
    }
}
