//! The columns of a relation.

use crate::compile::expression::term::Precision;
use crate::flow::ColumnUse;
use crate::project::Datastore;
use crate::sql::{Name, joined};
use crate::types::DataType;

/// A column of a relation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    pub data_type: DataType,
    pub precision: Precision,
    /// The hidden columns that say why its value is unknown, if it is.
    pub errors: Vec<String>,
    /// For a source's column in a traced flow: the hidden columns with its value [as it came](Conversion::written),
    /// and as it was before the user's correction.
    ///
    /// [`Conversion::written`]: super::conversion::Conversion::written
    pub written: Option<String>,
    pub uncorrected: Option<String>,
    /// Where `written` has nothing, the value came as the very text that a cast gives.
    pub came_as_cast: bool,
}

impl Field {
    pub fn new(name: &str, data_type: &DataType) -> Self {
        let (name, data_type, precision) = (name.to_owned(), data_type.stored(), Precision::Whole);
        Self { name, data_type, precision, errors: Vec::new(), written: None, uncorrected: None, came_as_cast: false }
    }

    pub fn all_of(datastore: &Datastore) -> Vec<Self> {
        datastore.columns.iter().map(|(name, column)| Self::new(name, &column.data_type)).collect()
    }
}

/// A source's column is called `alias.column` from its source on, so every name is unique without a table's.
pub(crate) fn field_name(used: &ColumnUse) -> String {
    match &used.alias {
        Some(alias) => format!("{alias}.{}", used.column),
        None => used.column.clone(),
    }
}

/// One row of NULLs in these types.
pub(crate) fn stand_in<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    let nulls = fields.into_iter().map(|field| format!("NULL::{} AS {}", field.data_type, Name(&field.name)));
    match joined(nulls, ", ") {
        nulls if nulls.is_empty() => "SELECT NULL".to_owned(),
        nulls => format!("SELECT {nulls}"),
    }
}
