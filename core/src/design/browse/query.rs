//! What the query page offers to complete.

use crate::expr::name_text;
use crate::project::{Datastore, Project, same_name};

/// Listed so that a finished keyword is its own best match.
const KEYWORDS: &str = "SELECT FROM WHERE GROUP ORDER BY ALL HAVING QUALIFY LIMIT OFFSET JOIN LEFT RIGHT FULL INNER \
    CROSS ON USING WITH UNION EXCEPT INTERSECT ASC DESC DESCRIBE SUMMARIZE";

/// As it must be typed, its kind or type, and its description.
pub type Completion = (String, String, String);

/// Each datastore of the warehouse, by its table's name as it must be typed.
pub fn tables(project: &Project) -> Vec<(String, &Datastore)> {
    let named = project.datastores.iter().filter_map(|(reference, datastore)| {
        let table = project.table(reference)?;
        Some((format!("{}.{}", name_text(&table.schema), name_text(&table.name)), &**datastore))
    });
    named.collect()
}

/// What choosing one of [`tables`] types into the editor.
pub fn of_table(name: &str) -> String {
    format!("SELECT * FROM {name}")
}

/// The columns of the tables that a query names, bare and after their alias, then every table, then keywords.
pub fn offers(project: &Project, query: &str) -> Vec<Completion> {
    let (tables, words, mut offers) = (tables(project), words(query), Vec::<Completion>::new());
    let is_keyword = |word: &str| KEYWORDS.split(' ').any(|keyword| same_name(keyword, word));
    for (at, word) in words.iter().enumerate() {
        let Some((_, datastore)) = tables.iter().find(|(name, _)| same_name(name, word)) else { continue };
        let alias = words[at + 1..].iter().find(|word| !same_name(word, "as"));
        let alias = alias
            .filter(|word| !is_keyword(word) && word.starts_with(|c: char| c.is_alphabetic() || "_\"".contains(c)));
        for prefix in alias.map(|alias| format!("{alias}.")).into_iter().chain([String::new()]) {
            for (name, column) in &datastore.columns {
                let label = format!("{prefix}{}", name_text(name));
                if offers.iter().all(|(known, ..)| *known != label) {
                    offers.push((label, column.data_type.label(), column.description.clone()));
                }
            }
        }
    }
    offers
        .extend(tables.into_iter().map(|(name, datastore)| (name, "table".to_owned(), datastore.description.clone())));
    let is_lower = words.first().is_some_and(|word| word.chars().any(char::is_lowercase));
    let spell = |keyword: &str| if is_lower { keyword.to_lowercase() } else { keyword.to_owned() };
    offers.extend(KEYWORDS.split(' ').map(|keyword| (spell(keyword), String::new(), String::new())));
    offers
}

/// Names with their dots and quotes, and each other mark alone.
fn words(query: &str) -> Vec<String> {
    let (mut words, mut is_quoted) = (vec![String::new()], false);
    for c in query.chars() {
        is_quoted ^= c == '"';
        match words.last_mut() {
            Some(word) if is_quoted || c.is_alphanumeric() || "_.\"".contains(c) => word.push(c),
            _ => words.extend([c.to_string(), String::new()]),
        }
    }
    words.retain(|word| !word.trim().is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format;

    #[test]
    fn columns_are_those_of_the_tables_in_the_query() {
        let files = [
            ("starwright.yaml", "format: 1\nname: a\n"),
            ("models/mart.yaml", "schema: dw\n"),
            ("models/mart/sales.yaml", "columns: {id: INTEGER, Net Price: DOUBLE}\n"),
            ("models/mart/shop.yaml", "resource: Shop List\ncolumns: {id: INTEGER, town: VARCHAR}\n"),
            ("models/src.yaml", "files: data\n"),
            ("models/src/raw.yaml", "columns: {x: INTEGER}\n"),
        ];
        let files = files.into_iter().map(|(path, text)| (path.to_owned(), text.into())).collect();
        let project = format::read_drafted(files, &Default::default());
        let labels = |query| {
            let named = offers(&project, query).into_iter().filter(|(_, kind, _)| !kind.is_empty());
            named.map(|(label, ..)| label).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(labels("from "), r#"dw.sales dw."Shop List""#);
        assert_eq!(
            labels(r#"select from DW.sales as s, dw."Shop List" where"#),
            r#"s.id s."Net Price" id "Net Price" town dw.sales dw."Shop List""#
        );
    }
}
