//! Gives each mapped row its [source values](crate::compile::trace).

use std::collections::BTreeMap;

use super::builder::Builder;
use super::erasure;
use super::lookup::{outcome_column, sought_column, sought_key};
use super::marks::{self, MARKS};
use crate::compile::Notation;
use crate::compile::compiler::Role;
use crate::compile::ctes::Relation;
use crate::compile::erasure::kept_reason;
use crate::compile::expression::risk::Hoisted;
use crate::compile::field::field_name;
use crate::compile::read::{file_number, origin_text};
use crate::compile::replay::{ALIAS, ROW, UNIT};
use crate::compile::trace::{
    self, CORRECTED, IDENTITY, KEY, LINE, MALFORMED, MISSED, MISSES, NOTATION, SOURCE, Trace, WRITTEN, of_source,
};
use crate::compile::value_error::{self, first, named};
use crate::flow::{Body, Level, Lookup, Source};
use crate::project::{Strategy, fold};
use crate::sql::{Name, Text, aliased, any, joined};

/// NULL where an outer join found no partner.
pub(super) const PRESENT: Name = Name("#sw present");
/// The list of a unit's joined rows.
const ROWS: Name = Name("#sw rows");
/// Whether a replay couldn't give one of them.
const IS_LOST: Name = Name("#sw is lost");
const VALUES: Name = Name("#sw values");

/// Few rows are ever carried. So where it can, a row only takes its values along, in [`VALUES`], and the JSON is made
/// of those that need it.
struct Values(Option<Vec<String>>);

impl Values {
    fn of(&mut self, sql: impl ToString) -> String {
        let sql = sql.to_string();
        let Some(all) = &mut self.0 else { return sql };
        let position = all.iter().position(|known| *known == sql).unwrap_or(all.len());
        all.extend((position == all.len()).then_some(sql));
        format!("{VALUES}.v{position}")
    }

    fn text(&mut self, column: &str) -> String {
        format!("CAST({} AS VARCHAR)", self.of(Name(column)))
    }
}

fn object(entries: impl IntoIterator<Item = String>) -> String {
    match joined(entries, ", ") {
        entries if entries.is_empty() => "CAST('{}' AS JSON)".to_owned(),
        entries => format!("{{{entries}}}"),
    }
}

/// What one source adds to a joined row.
struct Entry {
    json: String,
    identity: Vec<String>,
}

impl Builder<'_, '_> {
    /// A field's text, unless it is an erased member's.
    fn kept(&self, field: &str, text: String, values: &mut Values) -> String {
        erasure::kept_text(&self.erased, field, text, &mut |column| values.of(column))
    }

    /// What a lookup looked for, unless that is.
    fn kept_sought(&self, lookup: &Lookup, sought: String, values: &mut Values) -> String {
        let fields: Vec<String> = lookup.inputs().flat_map(|input| &input.columns).map(field_name).collect();
        erasure::kept_value(&self.erased, &fields, sought, &mut |column| values.of(column))
    }

    fn entry(&self, position: usize, values: &mut Values) -> Option<Entry> {
        let (Source { alias, origin }, relation) = (&self.branch.sources[position], self.sources[position].as_ref()?);
        let Some(read) = self.compiler.flow.kept_read(*origin) else {
            let [units, identity] = [SOURCE, IDENTITY].map(|column| values.of(Name(&of_source(column, alias))));
            return Some(Entry { json: units, identity: vec![identity] });
        };
        let present = values.of(Name(&of_source(PRESENT, alias)));
        let (mut texts, mut written, mut identity) = (Vec::new(), Vec::new(), Vec::new());
        // Neither a new order of the columns nor a new name changes the identity.
        let mut fields: Vec<_> = relation.fields.iter().map(|it| (it.name[alias.len() + 1..].to_owned(), it)).collect();
        fields.sort_by_key(|(column, _)| fold(read.names(column).nth(1).unwrap_or(column)));
        for (column, field) in &fields {
            let cast = field.came_as_cast.then(|| values.text(field.uncorrected.as_ref().unwrap_or(&field.name)));
            let came = first(field.written.as_ref().map(|it| values.of(Name(it))).into_iter().chain(cast));
            let (text, own) = match &came {
                // Text stays as it came, since another type may be declared for it later.
                Some(came) if field.data_type.is_text() && self.compiler.replay.is_none() => (None, came.clone()),
                _ => {
                    let text = values.text(field.uncorrected.as_ref().unwrap_or(&field.name));
                    let own = first([trace::canonical(text.clone(), field)].into_iter().chain(came.clone()));
                    (Some(text), own.unwrap_or_default())
                }
            };
            let text = text.map_or("NULL".to_owned(), |text| self.kept(&field.name, text, values));
            texts.push(format!("{}: {text}", Text(column)));
            written.extend(came.map(|came| format!("{}: {}", Text(column), self.kept(&field.name, came, values))));
            identity.extend((!read.spare.contains(column)).then_some(own));
        }
        let malformed = relation.malformed.as_ref().map(|column| values.of(Name(column)));
        if let Some((reason, text)) = malformed.as_ref().zip(identity.first_mut()) {
            *text = format!("CASE WHEN {reason} IS NULL THEN {text} ELSE concat({reason}, ': ', {text}) END");
        }
        let origin = relation.origins.first().map(|(column, read)| (values.of(Name(column)), *read));
        let others = [
            (WRITTEN, (!written.is_empty()).then(|| object(written))),
            (LINE, origin.as_ref().map(|(it, read)| origin_text(it, &self.compiler.out.reads[*read].origin_labels))),
            (NOTATION, origin.and_then(|(origin, read)| self.notation(read, &origin))),
            (MALFORMED, malformed.map(|reason| kept_reason(read, &reason))),
            (CORRECTED, relation.correction.as_ref().map(|column| values.of(Name(column)))),
        ];
        texts.extend(others.into_iter().filter_map(|(key, value)| Some(format!("{}: {}", Text(key), value?))));
        Some(Entry { json: format!("CASE WHEN {present} THEN {} END", object(texts)), identity })
    }

    /// The value of [`NOTATION`], from a row's origin. `None` if no file has one of its own.
    fn notation(&self, read: usize, origin: &str) -> Option<String> {
        let of_file = |notations: &Vec<Notation>| {
            let own = self.compiler.flow.reads[read].columns.iter().zip(notations);
            let own: BTreeMap<_, _> = own.filter(|(_, notation)| **notation != Notation::default()).collect();
            (!own.is_empty()).then(|| format!("CAST({} AS JSON)", Text(&serde_json::json!(own).to_string())))
        };
        let files: Vec<_> = self.compiler.out.reads[read].notations.iter().map(of_file).collect();
        if files.iter().all(|file| *file == files[0]) {
            return files.into_iter().next()?;
        }
        Some(format!(
            "[{}][{}]",
            joined(files.iter().map(|it| it.as_deref().unwrap_or("NULL")), ", "),
            file_number(origin)
        ))
    }

    /// For each lookup that a repair leaves alone once it has a match: its alias, and that match.
    fn matches(&self, rows: &Relation, values: &mut Values) -> Vec<(&String, String)> {
        let is_kept = |it: &&Lookup| !it.is_ranged() && self.compiler.flow.can_miss_members() && self.has(it, rows);
        let kept = self.branch.lookups.iter().filter(is_kept).map(|lookup| {
            let Lookup { alias, read, .. } = lookup;
            let columns = self.compiler.flow.reads[*read].columns.iter();
            let found = object(columns.map(|column| {
                let field = format!("{alias}.{column}");
                format!("{}: {}", Text(column), self.kept(&field, values.text(&field), values))
            }));
            let is_matched = values.of(format!("{} = 'matched'", Name(&outcome_column(alias))));
            let sought = self.kept_sought(lookup, values.text(&sought_column(alias)), values);
            (alias, format!("CASE WHEN {is_matched} THEN to_json({{'sought': {sought}, 'found': {found}}}) END"))
        });
        kept.collect()
    }

    /// Whether the lookup was compiled.
    pub(super) fn has(&self, lookup: &Lookup, rows: &Relation) -> bool {
        rows.fields.iter().any(|field| field.name.strip_prefix(&lookup.alias).is_some_and(|it| it.starts_with('.')))
    }

    fn steps(&self) -> impl Iterator<Item = &String> {
        let sources = self.branch.joined_sources().into_iter().map(|(position, _)| &self.branch.sources[position]);
        sources.filter(|source| self.compiler.flow.kept_read(source.origin).is_none()).map(|source| &source.alias)
    }

    fn missed(&self, rows: &Relation) -> String {
        let own = self.branch.lookups.iter().filter(|it| self.compiler.flow.can_miss(it) && self.has(it, rows));
        let own = own.map(|lookup| format!("{} = 'missing'", Name(&outcome_column(&lookup.alias))));
        any(own.chain(self.steps().map(|alias| format!("{} IS TRUE", Name(&of_source(MISSED, alias))))))
    }

    /// The value of [`MISSES`], which is NULL for most rows. Where the dataset is grouped, it is an aggregate.
    fn misses(&self, rows: &Relation) -> Option<String> {
        let flow = self.compiler.flow;
        if !flow.has_default_members() {
            return None;
        }
        let of_lookup = |lookup: &Lookup| {
            // The time at which it looks would only split a value's count.
            let time = lookup.at.as_ref().map(|_| lookup.matches.len());
            let positions = (0..lookup.inputs().count()).filter(|position| Some(*position) != time);
            let sought = Name(&sought_column(&lookup.alias)).to_string();
            let values = joined(positions.map(|position| format!("CAST({sought}.v{position} AS VARCHAR)")), ", ");
            let values = format!("concat_ws(', ', {values})");
            let kept = self.kept_sought(lookup, values.clone(), &mut Values(None));
            format!(
                "CASE WHEN {} = 'missing' THEN [{{'lookup': {}, 'datastore': {}, 'value': {}}}] END",
                Name(&outcome_column(&lookup.alias)),
                Text(&lookup.alias),
                Text(&flow.reads[lookup.read].reference.to_string()),
                if kept == values { values } else { format!("coalesce({kept}, 'erased')") }
            )
        };
        let own = self.branch.lookups.iter().filter(|it| flow.has_default_member(it) && self.has(it, rows));
        let lists: Vec<_> =
            own.map(of_lookup).chain(self.steps().map(|alias| Name(&of_source(MISSES, alias)).to_string())).collect();
        let all = match &lists[..] {
            [] => "CAST(NULL AS STRUCT(lookup VARCHAR, datastore VARCHAR, value VARCHAR)[])".to_owned(),
            [only] => only.clone(),
            _ => format!("list_concat({})", lists.join(", ")),
        };
        Some(if self.branch.is_grouped { format!("flatten(list({all}) FILTER (WHERE len({all}) > 0))") } else { all })
    }

    /// For each lookup: a key of its own, and what it looked for. A repair that lacks the source's values takes those.
    fn sought_values(&self, rows: &Relation, values: &mut Values) -> Vec<String> {
        let flow = self.compiler.flow;
        let lookups = self.branch.lookups.iter().filter(|it| flow.can_miss_members() && self.has(it, rows));
        lookups
            .map(|it| {
                let sought = self.kept_sought(it, values.of(Name(&sought_column(&it.alias))), values);
                format!("'{}': {sought}", sought_key(flow, it))
            })
            .collect()
    }

    /// One joined row's JSON, its identity, and whether a replay couldn't give it.
    fn joined_row(&self, rows: &Relation, values: &mut Values) -> [String; 3] {
        let (mut entries, mut identity) = (Vec::new(), vec![format!("'{}'", self.dataset)]);
        let mut sources = self.branch.joined_sources();
        sources.sort_by_key(|(position, _)| {
            let (name, place) = trace::describe(self.compiler.flow, &self.branch.sources[*position]);
            place.unwrap_or(name)
        });
        for (position, _) in sources {
            let Some(entry) = self.entry(position, values) else { continue };
            entries.push(format!("{}: {}", Text(&self.branch.sources[position].alias), entry.json));
            identity.extend(entry.identity);
        }
        let identity = format!("sha256({})", trace::as_text(&format!("[{}]", identity.join(", "))));
        let is_lost = any(named(&self.join_errors).map(|error| values.of(format!("{error} IS NOT NULL"))));
        let matches = self.matches(rows, values).into_iter().map(|(alias, json)| (Text(alias).to_string(), json));
        if self.compiler.replay.is_some() {
            return [self.replayed_row(matches), identity, is_lost];
        }
        entries.extend(matches.map(|(alias, json)| format!("{alias}: {json}")).chain(self.sought_values(rows, values)));
        let is_aggregate = self.compiler.flow.target.as_ref().is_some_and(|it| it.load.strategy == Strategy::Aggregate);
        // An aggregate's detail has them.
        let json =
            if is_aggregate { "CAST(NULL AS JSON)".to_owned() } else { format!("{{\n  {}}}", entries.join(",\n  ")) };
        [json, identity, is_lost]
    }

    /// A replayed row keeps all that it had, with what its steps and lookups give now.
    fn replayed_row(&self, matches: impl Iterator<Item = (String, String)>) -> String {
        let step = |alias: &String| {
            (Name(&of_source(ALIAS, alias)).to_string(), format!("to_json({})", Name(&of_source(SOURCE, alias))))
        };
        let news = self.steps().map(step).chain(matches);
        let news = joined(news.map(|(alias, json)| format!("{{'key': {alias}, 'value': {json}}}")), ",\n  ");
        let news = format!("CAST([{news}] AS STRUCT(key VARCHAR, value JSON)[])");
        let news = format!("list_filter({news}, lambda e: e['key'] IS NOT NULL AND e['value'] IS NOT NULL)");
        format!("to_json(map_concat({ROW}, map_from_entries({news})))")
    }

    /// The values of [`ROWS`], [`IDENTITY`], [`IS_LOST`] and [`MISSED`]. Where the dataset is grouped, they are aggregates.
    fn gathered(&self, rows: &Relation, values: &mut Values) -> [String; 4] {
        let ([json, identity, is_lost], missed) = (self.joined_row(rows, values), self.missed(rows));
        if !self.branch.is_grouped {
            return [format!("[{json}]"), identity, is_lost, missed];
        }
        [
            format!("list({json})"),
            trace::summed(&identity, false),
            format!("coalesce(bool_or({is_lost} IS TRUE), true)"),
            format!("coalesce(bool_or({missed}), false)"),
        ]
    }

    /// What a CTE of groups must pass on.
    pub(super) fn trace_groups(&self, rows: &Relation) -> Vec<String> {
        if !self.compiler.options.is_traced {
            return Vec::new();
        }
        let own = self.gathered(rows, &mut Values(None)).into_iter().zip([ROWS, IDENTITY, IS_LOST, MISSED]);
        let replayed = [KEY, UNIT].map(|column| (format!("first({column})"), column));
        own.chain(self.misses(rows).map(|sql| (sql, MISSES)))
            .chain(replayed.into_iter().filter(|_| self.compiler.replay.is_some()))
            .map(|(sql, it)| aliased(&sql, it.0))
            .chain(self.compiler.options.is_marked.then(|| marks::of_group(&marks::of_row(self, rows))))
            .collect()
    }

    fn unit(&self, body: &Body, rows: &str, is_lost: String, calls: &[Hoisted], values: &mut Values) -> String {
        if self.compiler.replay.is_some() {
            return format!("[to_json(map_concat({UNIT}, MAP {{'rows': to_json({rows})}}))]");
        }
        let flow = self.compiler.flow;
        let sources = self.branch.sources.iter().map(|source| {
            let (name, place) = trace::describe(flow, source);
            let place = place.map_or("NULL".to_owned(), |place| Text(&place).to_string());
            format!("{{'alias': {}, 'name': {}, 'place': {place}}}", Text(&source.alias), Text(&name))
        });
        let (dataset, datasets, mark) = (self.dataset, body.branches.len(), flow.dataset_mark(self.branch));
        let head = format!(
            "'dataset': {dataset}, 'datasets': {datasets}, 'mark': '{mark}', 'sources': [{}]",
            joined(sources, ", ")
        );
        let (mut windows, mut is_lost) = (Vec::new(), vec![is_lost]);
        for call in calls.iter().filter(|call| call.level == Level::Window) {
            // A rank shows no value.
            let shown = if call.field.data_type.is_number() { &[][..] } else { &call.call.inputs };
            let value =
                erasure::kept_value(&self.erased, shown, values.text(&call.field.name), &mut |it| values.of(it));
            windows.push(format!("{{'key': {}, 'value': {value}}}", Text(&call.term.to_string())));
            is_lost.push(values.of(format!("{} IS NOT NULL", Name(&value_error::column_for(&call.field.name)))));
        }
        let windows = if windows.is_empty() {
            String::new()
        } else {
            format!(", 'windows': map_from_entries([{}])", windows.join(", "))
        };
        is_lost.retain(|test| test != "false");
        let is_lost = if is_lost.is_empty() { String::new() } else { format!(", 'is_lost': {}", any(is_lost)) };
        let unit = format!("{{{head}{windows}{is_lost}, 'rows': {rows}}}");
        // As JSON, the units of all datasets have one type. Each conversion costs, so a deferred one is left to the end.
        if values.0.is_some() { format!("[{unit}]") } else { format!("[to_json({unit})]") }
    }

    /// The hidden columns of the mapped rows, each with its value. `calls` are given where they were computed ahead,
    /// and the groups with them.
    pub(super) fn trace(&mut self, body: &Body, rows: &Relation, calls: Option<&[Hoisted]>) -> Vec<(String, String)> {
        if !self.compiler.options.is_traced {
            return Vec::new();
        }
        let is_result = matches!(self.role, Role::Interface(_)) && body.branches.len() == 1 && !body.distinct;
        let is_deferred = is_result && !self.branch.is_grouped && self.compiler.replay.is_none();
        let mut values = Values(is_deferred.then(Vec::new));
        let [joined_rows, identity, is_lost, missed] = match calls {
            Some(_) if self.branch.is_grouped => [ROWS, IDENTITY, IS_LOST, MISSED].map(|column| column.to_string()),
            _ => self.gathered(rows, &mut values),
        };
        let units = self.unit(body, &joined_rows, is_lost, calls.unwrap_or_default(), &mut values);
        let mut columns = vec![(MISSED, missed)];
        if self.compiler.options.is_marked {
            columns.push((MARKS, if self.branch.is_grouped { MARKS.to_string() } else { marks::of_row(self, rows) }));
        }
        let is_gathered = calls.is_some() && self.branch.is_grouped;
        columns.extend(self.misses(rows).map(|sql| (MISSES, if is_gathered { MISSES.to_string() } else { sql })));
        if let Values(Some(all)) = values {
            let fields = all.iter().enumerate().map(|(position, sql)| format!("'v{position}': {sql}"));
            columns.push((VALUES, format!("{{{}}}", joined(fields, ", "))));
            let columns = columns.iter().map(|(column, _)| column.0.to_owned()).collect();
            self.compiler.out.trace = Some(Trace { columns, source: trace::as_text(&units), identity });
        } else {
            columns.extend([(SOURCE, units), (IDENTITY, identity)]);
            columns.extend(self.compiler.replay.as_ref().map(|_| (KEY, KEY.to_string())));
        }
        columns.into_iter().map(|(column, sql)| (column.0.to_owned(), sql)).collect()
    }
}
