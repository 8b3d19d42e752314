//! The header record of Planning's metadata file, in which letter case counts.

use heck::ToTitleCase;

pub const DATA_STORAGE: &str = "Data Storage";
pub const AGGREGATION: &str = "Aggregation";
pub const ALIAS: &str = "Alias: ";
pub const DESCRIPTION: &str = "Description";

/// The properties of members, apart from those that name a plan type or a table of aliases.
const PROPERTIES: [&str; 21] = [
    "Parent",
    "Alias: Default",
    "Valid For Consolidations",
    "Hierarchy Type",
    DATA_STORAGE,
    "Two Pass Calculation",
    DESCRIPTION,
    "Formula",
    "Formula Description",
    "UDA",
    "Smart List",
    "Data Type",
    "Operation",
    "Account Type",
    "Time Balance",
    "Skip Value",
    "Exchange Rate Type",
    "Variance Reporting",
    "Source Plan Type",
    "Base Currency",
    "UUID",
];

/// The property that a name means, however its words are cased and parted.
pub fn known(name: &str) -> Option<&'static str> {
    let letters = |text: &str| text.to_lowercase().replace(['_', ' ', ':'], "");
    PROPERTIES.into_iter().find(|it| letters(it) == letters(name))
}

fn capitalised(name: &str) -> String {
    if name.contains(char::is_uppercase) { name.to_owned() } else { name.to_title_case() }
}

pub fn of_dimension(datastore: &str) -> String {
    capitalised(datastore.strip_prefix("dim_").filter(|rest| !rest.is_empty()).unwrap_or(datastore))
}

/// A name that is no property's is taken for that of an attribute dimension.
pub fn of_property(column: &str) -> String {
    let column = if column.eq_ignore_ascii_case("alias") { "alias_default" } else { column };
    match (known(column), column.strip_prefix("alias_")) {
        (Some(property), _) => property.to_owned(),
        (None, Some(table)) => format!("{ALIAS}{}", capitalised(table)),
        (None, None) => capitalised(column),
    }
}

/// An operator belongs to a plan type, and an application's first is `Plan1` unless it was given a name.
pub fn of_operator(column: &str) -> String {
    let named = column.split_once('(').filter(|(word, _)| word.trim().eq_ignore_ascii_case(AGGREGATION));
    format!("{AGGREGATION} ({}", named.map_or("Plan1)", |(_, plan_type)| plan_type))
}
