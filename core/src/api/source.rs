//! Source databases.

use serde::{Deserialize, Serialize};

use crate::words::plural;

/// `POST /api/connection` takes [`AskResources`](super::AskResources), connects, and gives what it found.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Connected {
    /// Such as `PostgreSQL 16.2`.
    pub product: String,
    pub schema: String,
    pub tables: Vec<Listed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Listed {
    pub resource: String,
    pub is_view: bool,
    pub comment: String,
}

impl Listed {
    pub fn kind(&self) -> &'static str {
        if self.is_view { "view" } else { "table" }
    }

    /// Whether each word is in its name, kind or comment.
    pub fn matches(&self, search: &str) -> bool {
        let text = format!("{} {} {}", self.resource, self.kind(), self.comment).to_lowercase();
        search.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

/// `Connected to PostgreSQL 16.2: 2 tables and 1 view in public.`
impl std::fmt::Display for Connected {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counted = |noun| plural(self.tables.iter().filter(|table| table.kind() == noun).count(), noun);
        let schema = if self.schema.is_empty() { String::new() } else { format!(" in {}", self.schema) };
        write!(f, "Connected to {}: {} and {}{schema}.", self.product, counted("table"), counted("view"))
    }
}
