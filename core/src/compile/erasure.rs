//! SQL that tells whether a row is about an erased member, and what its columns then hold.
//!
//! The erased members are in variables of the connection, so no statement shows a key, a hash or the secret. Each is a
//! map from a tie's [digest] to the key that the member has now: its own, with a token for each personal part.

use sqlparser::ast::Expr;

use crate::compile::compiler::Compiler;
use crate::compile::constraint::text_list;
use crate::compile::ctes::Relation;
use crate::compile::expression::term::Term;
use crate::compile::field::Field;
use crate::compile::{ERRORS, OnError};
use crate::expr::{Formula, Slot, each_child};
use crate::flow::erasure::{Holding, Mask, Subject, Tie, TieKind, masks};
use crate::flow::{Flow, Read};
use crate::project::Datastore;
use crate::sql::{HIDDEN, Name, Text, aliased, any, joined, select, subquery};
use crate::types::{DataType, Kind};

pub const MEMBERS_TYPE: &str = "MAP(VARCHAR, VARCHAR[])";
/// Starts a token or a pseudonym. Digits follow, so that `lower`, `upper` and `trim` leave it as it is.
pub const TOKEN_MARK: char = '~';
/// In place of a reject's reason that may quote a personal value.
pub const ERASED_REASON: &str = "the reason is not kept, since the row is about an erased person";

/// Takes the place of the line in the reason why that is no row.
const UNQUOTED: &str = ": the line may be about an erased person, so it is kept only as the digest ";

/// Why a line is no row, without the line. It has no key, so nothing says whose it is.
pub fn unquoted(reason: &str) -> String {
    let mark = Text(UNQUOTED);
    format!(
        "CASE WHEN contains({reason}, {mark}) THEN {reason} \
         ELSE split_part({reason}, ': ', 1) || {mark} || left(sha256({reason}), 12) END"
    )
}

/// What is shown and kept of why a source's line is no row.
pub(crate) fn kept_reason(read: &Read, reason: &str) -> String {
    if read.blanked.is_empty() { reason.to_owned() } else { unquoted(reason) }
}

/// The variable with a subject's members, for one kind of tie.
pub fn variable(subject: &Subject, kind: &TieKind) -> String {
    match kind {
        TieKind::Natural | TieKind::Path => format!("erased {}", subject.id),
        TieKind::Surrogate(dimension) => format!("erased {} in {dimension}", subject.id),
    }
}

pub fn secret_variable(subject: &Subject) -> String {
    format!("secret of {}", subject.id)
}

fn keyed_hash(subject: &Subject, text: &str) -> String {
    format!("sha256(CAST(getvariable({}) AS VARCHAR) || {text})", Text(&secret_variable(subject)))
}

/// Gives the SQL of a column.
pub type Columns<'a> = &'a dyn Fn(&str) -> String;

pub fn by_name(column: &str) -> String {
    Name(column).to_string()
}

fn formula(formula: &Formula, columns: Columns) -> String {
    fn term(expr: &mut Expr, values: &[String]) -> Term {
        if let Some(Slot::Column(index)) = Slot::of(expr) {
            return Term::verbatim(&values[index]);
        }
        let mut children = Vec::new();
        _ = each_child(expr, |child| {
            children.push(term(child, values));
            Ok::<_, ()>(())
        });
        Term::around(expr, &children)
    }
    let values: Vec<String> = formula.columns.iter().map(|column| columns(column)).collect();
    match formula.as_column() {
        Some(column) => columns(column),
        None => format!("try({})", term(&mut Expr::clone(&formula.tree), &values)),
    }
}

/// The parts of a member's key as text, which is the same in whichever type a table has them.
pub fn key_texts(subject: &Subject, values: impl IntoIterator<Item = String>) -> Vec<String> {
    let parts = values.into_iter().zip(&subject.key);
    parts.map(|(value, part)| format!("CAST(TRY_CAST({value} AS {}) AS VARCHAR)", part.data_type)).collect()
}

/// What a member is known by: its key as text, or a keyed hash of that if it is personal.
pub fn key_digest(subject: &Subject, values: impl IntoIterator<Item = String>) -> String {
    let text = match &key_texts(subject, values)[..] {
        [only] => only.clone(),
        texts => format!("CAST(to_json([{}]) AS VARCHAR)", texts.join(", ")),
    };
    if subject.has_personal_key() { keyed_hash(subject, &text) } else { text }
}

pub fn values(tie: &Tie, columns: Columns) -> Vec<String> {
    tie.parts.iter().map(|part| formula(part, columns)).collect()
}

pub fn digest(subject: &Subject, tie: &Tie, columns: Columns) -> String {
    let mut values = values(tie, columns).into_iter();
    match tie.kind {
        TieKind::Surrogate(_) => format!("CAST(TRY_CAST({} AS HUGEINT) AS VARCHAR)", values.next().unwrap_or_default()),
        TieKind::Natural | TieKind::Path => key_digest(subject, values),
    }
}

/// For each tie: a condition that it finds an erased member, and that member's key. For a path, that is the whole path.
fn matches(Mask { subject, holding }: &Mask, columns: Columns) -> Vec<[String; 2]> {
    let of_tie = |tie: &Tie| {
        let members = format!("CAST(getvariable({}) AS {MEMBERS_TYPE})", Text(&variable(subject, &tie.kind)));
        if tie.kind != TieKind::Path {
            let digest = digest(subject, tie, columns);
            return [format!("{digest} IN (SELECT unnest(map_keys({members})))"), format!("{members}[{digest}]")];
        }
        let (path, step) = (joined(tie.parts.iter().map(|it| formula(it, columns)), ""), by_name("#sw step"));
        let token = format!("{members}[{}][1]", key_digest(subject, [step.clone()]));
        let new = format!("array_to_string([coalesce({token}, {step}) FOR {step} IN string_split({path}, '/')], '/')");
        [format!("list_count([{token} FOR {step} IN string_split({path}, '/')]) > 0"), format!("[{new}]")]
    };
    holding.ties.iter().map(of_tie).collect()
}

pub fn erased_condition(mask: &Mask, columns: Columns) -> String {
    format!("({} IS TRUE)", any(matches(mask, columns).into_iter().map(|[condition, _]| condition)))
}

/// The key of the erased member that the row is about, as a list of texts, or NULL. The holding must have a tie.
pub fn member(mask: &Mask, columns: Columns) -> String {
    let whens = matches(mask, columns).into_iter().map(|[condition, key]| format!("WHEN {condition} THEN {key}"));
    format!("CASE {} END", joined(whens, "\n  "))
}

/// A column that may have to be blanked.
pub struct Blank<'a> {
    pub column: &'a str,
    pub data_type: &'a DataType,
    /// It tells the table's rows apart, so it can't be NULL.
    pub is_key: bool,
}

impl<'a> Blank<'a> {
    pub fn of(datastore: &'a Datastore, column: &'a str) -> Option<Self> {
        let data_type = &datastore.columns.get(column)?.data_type;
        Some(Self { column, data_type, is_key: datastore.load_key().contains(&column) })
    }

    /// Only text has room for a pseudonym.
    pub fn is_possible(&self, holding: &Holding) -> bool {
        !self.is_key || self.data_type.is_text() || holding.key_position(self.column).is_some()
    }

    /// What takes the place of `value` in a row of this [`member`].
    pub fn replacement(&self, Mask { subject, holding }: &Mask, member: &str, value: &str) -> String {
        match (holding.key_position(self.column), self.data_type.kind()) {
            (Some(position), _) => format!("TRY_CAST(({member})[{}] AS {})", position + 1, self.data_type.stored()),
            (None, Kind::Text { length }) if self.is_key => {
                let hash = keyed_hash(subject, &format!("concat(CAST({member} AS VARCHAR), {value})"));
                let pseudonym = format!("'{TOKEN_MARK}' || CAST('0x' || left({hash}, 15) AS BIGINT)");
                let pseudonym = length.map_or(pseudonym.clone(), |length| format!("left({pseudonym}, {length})"));
                format!("CASE WHEN regexp_full_match({value}, '{TOKEN_MARK}\\d+') THEN {value} ELSE {pseudonym} END")
            }
            (None, _) => format!("CAST(NULL AS {})", self.data_type.stored()),
        }
    }

    /// `value`, unless one of these holdings has the column and its [`member`] is set. `None` if none has the column.
    pub fn applied<'h>(&self, members: impl IntoIterator<Item = (&'h Mask, String)>, value: &str) -> Option<String> {
        let own = members.into_iter().filter(|(it, _)| it.holding.holds(self.column) && self.is_possible(&it.holding));
        let whens =
            own.map(|(it, member)| format!("WHEN {member} IS NOT NULL THEN {}", self.replacement(it, &member, value)));
        Some(joined(whens, " ")).filter(|whens| !whens.is_empty()).map(|whens| format!("CASE {whens} ELSE {value} END"))
    }
}

/// Those that can be told from rows with these columns.
fn tied(masks: Vec<Mask>, has: &dyn Fn(&str) -> bool) -> Vec<Mask> {
    masks.into_iter().filter_map(|mask| Some(Mask { holding: mask.holding.among(has)?, ..mask })).collect()
}

/// Those among them that have anything to blank.
pub(crate) fn usable(masks: Vec<Mask>, has: &dyn Fn(&str) -> bool) -> Vec<Mask> {
    tied(masks, has).into_iter().filter(|mask| mask.holding.personal().next().is_some()).collect()
}

pub(crate) fn has_field(fields: &[Field]) -> impl Fn(&str) -> bool {
    move |name| fields.iter().any(|field| field.name == name)
}

/// The text that is kept of a source's value, on a row of the source itself.
pub(crate) fn kept_text(flow: &Flow, read: &Read, fields: &[Field], column: &str, text: String) -> String {
    let masks = usable(masks(flow, &read.reference.to_string()), &has_field(fields));
    let members = masks.iter().map(|mask| (mask, member(mask, &by_name)));
    Blank { column, data_type: &DataType::text(), is_key: false }.applied(members, &text).unwrap_or(text)
}

/// The identity of a carried row that is about an erased member, from which no guess at a value can be confirmed.
pub fn keyed_identity(subject: &Subject, identity: &str) -> String {
    let keyed = format!("'{TOKEN_MARK}' || {}", keyed_hash(subject, identity));
    format!("CASE WHEN starts_with({identity}, '{TOKEN_MARK}') THEN {identity} ELSE {keyed} END")
}

/// The identity of a row of the target.
pub(crate) fn identity(flow: &Flow, identity: &str) -> String {
    let masks = flow.target.iter().flat_map(|target| masks(flow, &target.reference.to_string())).collect();
    match &usable(masks, &|column| flow.body.columns.iter().any(|it| it == column))[..] {
        [] => identity.to_owned(),
        masks => {
            let when = |it: &Mask| {
                format!("WHEN {} THEN {}", erased_condition(it, &by_name), keyed_identity(&it.subject, identity))
            };
            format!("CASE {} ELSE {identity} END", joined(masks.iter().map(when), " "))
        }
    }
}

/// On a row: a constraint yields for one of these columns. `None` if it never does.
pub(crate) fn waived_condition(waivers: &[Mask], columns: &[&String]) -> Option<String> {
    let mut conditions = Vec::new();
    for mask in waivers {
        let mut blanked = columns.iter().filter(|column| mask.holding.columns.contains(**column));
        if mask.holding.ties.is_empty() {
            // Nothing tells whether it was erased or never given.
            conditions.extend(blanked.map(|column| format!("{} IS NULL", Name(column))));
        } else if blanked.next().is_some() {
            conditions.push(erased_condition(mask, &by_name));
        }
    }
    (!conditions.is_empty()).then(|| any(conditions))
}

/// As a subquery: the rows with a hidden column for the [`member`] of each mask, and those columns' names.
pub(crate) fn with_members(compiler: &mut Compiler, rows: &Relation, masks: &[Mask]) -> (String, Vec<String>) {
    let names: Vec<String> = masks.iter().map(|_| compiler.hidden_name(&format!("{HIDDEN} erased"))).collect();
    let members = masks.iter().zip(&names).map(|(mask, name)| aliased(&member(mask, &by_name), name));
    let items: Vec<String> = ["*".to_owned()].into_iter().chain(members).collect();
    let query = subquery(&format!("{}\nFROM {}", select(&items), compiler.out.ctes.name(rows)));
    (query, names.iter().map(|name| by_name(name)).collect())
}

/// The flow's result without the values of erased members. Joins, filters and totals have seen the values, so the rows
/// are those that were loaded before the erasure.
pub(crate) fn masked_result(compiler: &mut Compiler, rows: Relation) -> Relation {
    let flow = compiler.flow;
    let Some(target) = flow.target.as_ref().filter(|_| !flow.erased.is_empty()) else { return rows };
    let mut all = masks(flow, &target.reference.to_string());
    let untied: Vec<String> =
        all.iter().filter(|it| it.holding.ties.is_empty()).flat_map(|it| it.holding.columns.clone()).collect();
    // A key that is computed from a personal value stays, though a staging table no longer has that value.
    for Mask { subject, holding } in &mut all {
        let key = target.datastore.member_key();
        let is_root =
            flow.erased.iter().any(|it| it.subject == *subject && it.root.as_ref() == Some(&target.reference));
        if is_root && holding.ties.iter().any(|tie| tie.is(&key)) {
            holding.columns.extend(key.into_iter().map(str::to_owned));
        }
    }
    // An error may quote a personal value of a source, though the target gets none.
    let reads_values = flow
        .reads
        .iter()
        .any(|read| read.blanked.iter().any(|it| read.columns.contains(it) && !read.spare.contains(it)));
    let has_errors = compiler.options.on_error == OnError::Capture;
    let choose = if reads_values && has_errors { tied } else { usable };
    let masks = choose(all, &has_field(&rows.fields));
    let (input, members) = with_members(compiler, &rows, &masks);
    let members = || masks.iter().zip(members.iter().cloned());
    let mut replaced = Vec::new();
    for blank in rows.fields.iter().filter_map(|field| Blank::of(&target.datastore, &field.name)) {
        let (name, is_grouped) = (by_name(blank.column), flow.body.branches.iter().any(|it| it.is_grouped));
        let mut value = blank.applied(members(), &name);
        // The rows of all erased members are one group, whose total must not be lost for want of a key.
        if is_grouped && blank.is_key && blank.data_type.is_text() && untied.iter().any(|it| it == blank.column) {
            value = Some(format!("coalesce({}, '{TOKEN_MARK}')", value.unwrap_or(name)));
        }
        replaced.extend(value.map(|value| aliased(&value, blank.column)));
    }
    if has_errors && !masks.is_empty() {
        replaced.push(aliased(&masked_errors(members()), ERRORS));
    }
    if replaced.is_empty() {
        return rows;
    }
    let hidden = joined(members().map(|(_, name)| name), ", ");
    let hidden = if hidden.is_empty() { hidden } else { format!(" EXCLUDE ({hidden})") };
    let sql = format!("SELECT *{hidden} REPLACE (\n  {}\n)\nFROM {input}", replaced.join(",\n  "));
    Relation { cte: compiler.out.ctes.add("erased", sql, &[&rows]), ..rows }
}

/// A value that is blanked can't be wrong. Of the other errors, only that of a conversion quotes nothing but its own value.
fn masked_errors<'a>(members: impl Iterator<Item = (&'a Mask, String)>) -> String {
    let (mut is_erased, mut is_blanked, errors) = (Vec::new(), Vec::new(), Name(ERRORS));
    for (Mask { holding, .. }, member) in members {
        let columns = text_list(holding.personal().filter(|column| holding.key_position(column).is_none()));
        is_erased.push(format!("{member} IS NOT NULL"));
        is_blanked.push(format!("({member} IS NOT NULL AND list_contains({columns}, f['name']))"));
    }
    let error = format!(
        "CASE WHEN f['name'] IS NOT NULL AND f['value'] IS NOT NULL THEN f\n    \
         ELSE struct_update(f, reason := {}, value := NULL::VARCHAR) END",
        Text(ERASED_REASON)
    );
    let others = format!("[{error} FOR f IN {errors} IF {} IS NOT TRUE]", any(is_blanked));
    format!("CASE WHEN {} THEN nullif({others}, []) ELSE {errors} END", any(is_erased))
}
