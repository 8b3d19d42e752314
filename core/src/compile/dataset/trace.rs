//! Gives each mapped row its [source values](crate::compile::trace).

use super::builder::Builder;
use super::lookup::{outcome_column, sought_column};
use crate::compile::compiler::Role;
use crate::compile::ctes::Relation;
use crate::compile::expression::risk::Hoisted;
use crate::compile::field::Field;
use crate::compile::replay::{ALIAS, ROW, UNIT};
use crate::compile::trace::{self, IDENTITY, KEY, MISSED, SOURCE, Trace, UNREAD, of_source};
use crate::compile::value_error::{self, first, named};
use crate::flow::{Body, Level, Lookup, Origin, Read, Source};
use crate::project::{Location, Strategy, fold};
use crate::sql::{Name, Text, aliased, joined};
use crate::types::Kind;

/// NULL where an outer join found no partner.
pub(super) const PRESENT: Name = Name("#sw present");
/// The list of a unit's joined rows.
const ROWS: Name = Name("#sw rows");
/// Whether one of them has no source values.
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

fn any(conditions: impl IntoIterator<Item = String>) -> String {
    conditions.into_iter().reduce(|a, b| format!("{a} OR {b}")).map_or("false".to_owned(), |all| format!("({all})"))
}

/// Widening a column's type changes no identity.
fn canonical(text: String, field: &Field) -> String {
    match field.data_type.kind() {
        Kind::Decimal { scale: 1.., .. } => format!("rtrim(rtrim({text}, '0'), '.')"),
        Kind::Float => format!(r"regexp_replace({text}, '\.0$', '')"),
        Kind::Timestamp => format!("regexp_replace({text}, ' 00:00:00$', '')"),
        _ => text,
    }
}

/// What one source adds to a joined row.
struct Entry {
    json: String,
    identity: Vec<String>,
    is_lost: Option<String>,
}

impl Builder<'_, '_> {
    fn entry(&self, position: usize, values: &mut Values) -> Option<Entry> {
        let (Source { alias, origin }, relation) = (&self.branch.sources[position], self.sources[position].as_ref()?);
        let present = values.of(Name(&of_source(PRESENT, alias)));
        let Origin::Read(read) = *origin else {
            let [units, identity] = [SOURCE, IDENTITY].map(|column| values.of(Name(&of_source(column, alias))));
            let is_lost = Some(format!("({present} AND {units} IS NULL)"));
            return Some(Entry { json: units, identity: vec![identity], is_lost });
        };
        let malformed = self.compiler.out.reads[read].relation.row_errors.first().and(relation.row_errors.first());
        let malformed = malformed.map(|error| values.of(format!("{}.reason", Name(error))));
        let (mut texts, mut unread, mut identity) = (Vec::new(), Vec::new(), Vec::new());
        let Read { spare, location, datastore, .. } = &self.compiler.flow.reads[read];
        // Neither a new order of the columns nor a new name changes the identity.
        let mut fields: Vec<_> = relation.fields.iter().map(|field| (&field.name[alias.len() + 1..], field)).collect();
        fields.sort_by_key(|(column, _)| {
            fold(datastore.columns.get(*column).and_then(|it| it.also_named.first()).map_or(*column, String::as_str))
        });
        for (column, field) in fields {
            let (name, text, is_spare) = (Text(column), values.text(&field.name), spare.iter().any(|it| it == column));
            if is_spare && matches!(location, Location::Files(_)) {
                texts.push(format!("{name}: NULL"));
                unread.push((name, text));
                continue;
            }
            let raw = field.errors.last().map(|error| values.of(format!("{}.value", Name(error))));
            texts.push(format!("{name}: {text}"));
            identity.extend(first(raw.clone().into_iter().chain([canonical(text, field)])).filter(|_| !is_spare));
            unread.extend(raw.map(|raw| (name, raw)));
        }
        texts.extend(first(unread.iter().map(|(_, raw)| raw.clone())).map(|any| {
            let raws = joined(unread.iter().map(|(name, raw)| format!("{name}: {raw}")), ", ");
            format!("{UNREAD}: CASE WHEN {any} IS NOT NULL THEN {{{raws}}} END")
        }));
        if let Some((reason, text)) = malformed.as_ref().zip(identity.first_mut()) {
            *text = format!("CASE WHEN {reason} IS NULL THEN {text} ELSE concat({reason}, ': ', {text}) END");
        }
        let json = format!("CASE WHEN {present} THEN {} END", object(texts));
        Some(Entry { json, identity, is_lost: malformed.map(|reason| format!("{reason} IS NOT NULL")) })
    }

    /// For each lookup that a repair leaves alone once it has a match: its alias, and that match.
    fn matches(&self, rows: &Relation, values: &mut Values) -> Vec<(&String, String)> {
        let is_kept = |it: &&Lookup| !it.is_ranged() && self.compiler.flow.can_miss_members() && self.has(it, rows);
        let kept = self.branch.lookups.iter().filter(is_kept).map(|Lookup { alias, read, .. }| {
            let columns = self.compiler.flow.reads[*read].columns.iter();
            let found = object(columns.map(|it| format!("{}: {}", Text(it), values.text(&format!("{alias}.{it}")))));
            let is_matched = values.of(format!("{} = 'matched'", Name(&outcome_column(alias))));
            let sought = values.text(&sought_column(alias));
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
        sources.filter(|source| matches!(source.origin, Origin::Step(_))).map(|source| &source.alias)
    }

    fn missed(&self, rows: &Relation) -> String {
        let own = self.branch.lookups.iter().filter(|it| self.compiler.flow.can_miss(it) && self.has(it, rows));
        let own = own.map(|lookup| format!("{} = 'missing'", Name(&outcome_column(&lookup.alias))));
        any(own.chain(self.steps().map(|alias| format!("{} IS TRUE", Name(&of_source(MISSED, alias))))))
    }

    /// One joined row's JSON, its identity, and whether it has no source values.
    fn joined_row(&self, rows: &Relation, values: &mut Values) -> [String; 3] {
        let matches = self.matches(rows, values);
        if self.compiler.replay.is_some() {
            // It keeps the values that this flow doesn't use.
            let step = |alias| {
                (Name(&of_source(ALIAS, alias)).to_string(), format!("to_json({})", Name(&of_source(SOURCE, alias))))
            };
            let steps = self.steps().map(|alias| step(alias));
            let matches = matches.into_iter().map(|(alias, json)| (Text(alias).to_string(), json));
            let news = joined(
                steps.chain(matches).map(|(alias, json)| format!("{{'key': {alias}, 'value': {json}}}")),
                ",\n  ",
            );
            let news = format!(
                "list_filter(CAST([{news}] AS STRUCT(key VARCHAR, value JSON)[]), lambda e: e['value'] IS NOT NULL)"
            );
            return [
                format!("to_json(map_concat({ROW}, map_from_entries({news})))"),
                "CAST(NULL AS VARCHAR)".to_owned(),
                any([]),
            ];
        }
        let (mut entries, mut identity) = (Vec::new(), vec![format!("'{}'", self.dataset)]);
        let mut is_lost: Vec<_> =
            named(&self.join_errors).map(|error| values.of(format!("{error} IS NOT NULL"))).collect();
        let mut sources = self.branch.joined_sources();
        sources.sort_by_key(|(position, _)| {
            let (name, place) = trace::describe(self.compiler.flow, &self.branch.sources[*position]);
            place.unwrap_or(name)
        });
        for (position, _) in sources {
            let Some(entry) = self.entry(position, values) else { continue };
            entries.push(format!("{}: {}", Text(&self.branch.sources[position].alias), entry.json));
            identity.extend(entry.identity);
            is_lost.extend(entry.is_lost);
        }
        entries.extend(matches.into_iter().map(|(alias, json)| format!("{}: {json}", Text(alias))));
        let is_aggregate = self.compiler.flow.target.as_ref().is_some_and(|it| it.load.strategy == Strategy::Aggregate);
        // An aggregate's detail has them.
        let json =
            if is_aggregate { "CAST(NULL AS JSON)".to_owned() } else { format!("{{\n  {}}}", entries.join(",\n  ")) };
        [json, format!("sha256({})", trace::as_text(&format!("[{}]", identity.join(", ")))), any(is_lost)]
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
        own.chain(replayed.into_iter().filter(|_| self.compiler.replay.is_some()))
            .map(|(sql, it)| aliased(&sql, it.0))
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
            windows.push(format!(
                "{{'key': {}, 'value': {}}}",
                Text(&call.term.to_string()),
                values.text(&call.field.name)
            ));
            is_lost.push(values.of(format!("{} IS NOT NULL", Name(&value_error::column_for(&call.field.name)))));
        }
        let windows = if windows.is_empty() {
            String::new()
        } else {
            format!(", 'windows': map_from_entries([{}])", windows.join(", "))
        };
        let unit = format!("{{{head}{windows}, 'rows': {rows}}}");
        // As JSON, the units of all datasets have one type. Each conversion costs, so a deferred one is left to the end.
        let units = if values.0.is_some() { format!("[{unit}]") } else { format!("[to_json({unit})]") };
        if is_lost == ["false"] { units } else { format!("CASE WHEN {} IS NOT TRUE THEN {units} END", any(is_lost)) }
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
        if let Values(Some(all)) = values {
            let fields = all.iter().enumerate().map(|(position, sql)| format!("'v{position}': {sql}"));
            columns.push((VALUES, format!("{{{}}}", joined(fields, ", "))));
            let columns = vec![MISSED.0.to_owned(), VALUES.0.to_owned()];
            self.compiler.out.trace = Some(Trace { columns, source: trace::as_text(&units), identity });
        } else {
            columns.extend([(SOURCE, units), (IDENTITY, identity)]);
            columns.extend(self.compiler.replay.as_ref().map(|_| (KEY, KEY.to_string())));
        }
        columns.into_iter().map(|(column, sql)| (column.0.to_owned(), sql)).collect()
    }
}
