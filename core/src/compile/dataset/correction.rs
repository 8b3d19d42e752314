//! Puts the user's corrections into a source's rows, before anything is computed from them.

use super::builder::Builder;
use super::replay::{NEW_TEXTS, RAW_TEXTS, TEXTS, holds, text_in, with_parts};
use crate::compile::conversion::{Conversion, raw_column};
use crate::compile::convert::{Manner, convert};
use crate::compile::ctes::Relation;
use crate::compile::erasure;
use crate::compile::expression::term::Term;
use crate::compile::field::Field;
use crate::compile::read::lack_of_required;
use crate::compile::trace::{CORRECTED_BY, CORRECTIONS, MALFORMED, canonical, texts};
use crate::compile::value_error::{self, first, named};
use crate::flow::Read;
use crate::sql::{HIDDEN, Name, Text, aliased, all, joined, select, subquery};
use crate::types::DataType;

impl Builder<'_, '_> {
    /// For each value by which a corrected row is known: its text in a row of the source, and in a correction. Those
    /// are the values that the flow uses, and all of them where two lines that it can't tell apart may be in one group.
    fn known_by(&self, rows: &Relation, read: &Read) -> Vec<[String; 2]> {
        let counts = |field: &&Field| !read.spare.contains(&field.name) || self.compiler.flow.has_groups();
        let texts = |field: &Field| {
            let names: Vec<_> = read.names(&field.name).collect();
            let cast = format!("CAST({} AS VARCHAR)", Name(&field.name));
            let own = if field.came_as_cast { cast } else { canonical(cast, field) };
            let given = first(named(&field.written).chain([own])).unwrap_or_default();
            let given = erasure::kept_text(self.compiler.flow, read, &rows.fields, &field.name, given);
            let kept =
                format!("coalesce({}, {})", text_in(RAW_TEXTS, &names), canonical(text_in(TEXTS, &names), field));
            [given, kept]
        };
        let malformed = named(&rows.malformed).next().unwrap_or_else(|| "NULL".to_owned());
        let malformed = [malformed, format!("{TEXTS}[{}]", Text(MALFORMED))].map(|it| erasure::kept_reason(read, &it));
        rows.fields.iter().filter(counts).map(texts).chain([malformed]).collect()
    }

    /// As a subquery: the rows, each with its corrected values in [`NEW_TEXTS`] and with [`CORRECTED_BY`].
    fn with_corrections(&self, rows: &Relation, read: &Read) -> String {
        let known_by = self.known_by(rows, read);
        let own = format!(
            "SELECT id, {} AS {TEXTS} FROM {CORRECTIONS} WHERE name = {} OR place = {}",
            texts("entry"),
            Text(&read.reference.to_string()),
            Text(&read.place())
        );
        let key = |position: usize| Name(&format!("{HIDDEN} known by {position}")).to_string();
        let keys = known_by.iter().enumerate().map(|(position, [_, kept])| format!("{kept} AS {}", key(position)));
        let corrections = format!(
            "SELECT {},\n  list(id) AS {CORRECTED_BY},\n  \
             map_concat(list_reduce(list({NEW_TEXTS} ORDER BY id), lambda a, b: map_concat(a, b)),\n    \
             MAP {{{}: CAST(list(id ORDER BY id) AS VARCHAR)}}) AS {NEW_TEXTS}\nFROM {} GROUP BY ALL",
            joined(keys, ",\n  "),
            Text(CORRECTED_BY.0),
            subquery(&with_parts(&own))
        );
        let is_same =
            known_by.iter().enumerate().map(|(at, [given, _])| format!("{given} IS NOT DISTINCT FROM {}", key(at)));
        format!(
            "(SELECT own.*, {CORRECTED_BY}, {NEW_TEXTS} FROM {} AS own LEFT JOIN {} ON {})",
            self.name(rows),
            subquery(&corrections),
            all(is_same)
        )
    }

    pub(super) fn corrected(&mut self, rows: Relation, read: &Read, alias: &str) -> Relation {
        let text = DataType::text();
        let mut relation = Relation { correction: Some(NEW_TEXTS.0.to_owned()), ..rows.clone() };
        // A line that was no row has become one.
        let unless_corrected =
            |error: &String| aliased(&format!("CASE WHEN {NEW_TEXTS} IS NULL THEN {} END", Name(error)), error);
        let mut replaced: Vec<String> = rows.row_errors.iter().map(unless_corrected).collect();
        let (mut added, mut errors) = (vec!["*".to_owned()], vec!["*".to_owned()]);
        for field in relation.fields.iter_mut().filter(|field| !read.spare.contains(&field.name)) {
            let (name, names) = (field.name.clone(), read.names(&field.name).collect::<Vec<_>>());
            let (to, is_set) = (&read.datastore.columns[&name].data_type, holds(NEW_TEXTS, &names));
            let [uncorrected, error] = ["uncorrected", "why corrected"].map(|stem| format!("{HIDDEN} {stem} {name}"));
            added.extend([
                aliased(&Name(&name).to_string(), &uncorrected),
                aliased(&text_in(NEW_TEXTS, &names), &raw_column(&name)),
            ]);
            let value = convert(&Term::column(&raw_column(&name)), &text, to, Manner::Exact).0;
            replaced.push(aliased(&format!("CASE WHEN {is_set} THEN {value} ELSE {} END", Name(&name)), &name));

            let bad = Conversion { column: &name, from: &text, to, manner: Manner::Exact }.error(None);
            let new = first([bad].into_iter().chain(lack_of_required(read, &name, None))).unwrap_or_default();
            let old = first(named(&field.errors)).unwrap_or_else(value_error::none);
            errors.push(aliased(&format!("CASE WHEN {is_set} THEN {new} ELSE {old} END"), &error));
            (field.errors, field.uncorrected) = (vec![error], Some(uncorrected));
        }
        if replaced.is_empty() {
            return rows;
        }
        let added = subquery(&format!("{}\nFROM {}", select(&added), self.with_corrections(&rows, read)));
        let replaced = subquery(&format!("SELECT * REPLACE (\n  {}\n)\nFROM {added}", replaced.join(",\n  ")));
        relation.cte =
            self.add(&format!("{alias}_corrected"), format!("{}\nFROM {replaced}", select(&errors)), &[&rows]);
        self.compiler.out.corrected.push(relation.clone());
        relation
    }
}
