//! Erased members: what is kept of one, and how a connection comes to know them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::copies_of;
use super::tables::Stored;
use crate::compile::Compiled;
use crate::compile::erasure::{
    self, MEMBERS_TYPE, TOKEN_MARK, by_name, key_digest, key_texts, secret_variable, variable,
};
use crate::flow::erasure::{Holding, Mask, Reach, Rekeying, Subject, TieKind};
use crate::load::Catalog;
use crate::project::Project;
use crate::sql::{self, Name, Text, joined};
use crate::types::{DataType, Kind};

/// A token of text has this many digits, if its columns have room.
const TOKEN_DIGITS: u32 = 18;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Random, and so no clue to the person.
    pub id: String,
    /// Of the key that the sources have, of the one that it has now, and of any that is computed from that.
    pub digests: BTreeSet<String>,
    /// With a token for each personal part.
    pub key: Vec<String>,
    #[serde(default)]
    pub applies: Applies,
    /// The last new mapping of the key under which a source has shown what became of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub followed: Option<String>,
}

/// Once a key is mapped in another way, a member has a record for each of its keys, with the same id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Applies {
    #[default]
    Always,
    /// Its key may be another's by now. A copy of the warehouse from before the erasure still has it.
    ToStoredRows,
    ToLoads,
}

pub fn set_secret(subject: &Subject, secret: &str) -> String {
    format!("SET VARIABLE {} = {}", Name(&secret_variable(subject)), Text(secret))
}

fn set_members(name: &str, members: &BTreeMap<&String, &Vec<String>>) -> String {
    format!("SET VARIABLE {} = CAST(CAST({} AS JSON) AS {MEMBERS_TYPE})", Name(name), Text(&json!(members).to_string()))
}

pub fn set_natural_keys(subject: &Subject, members: &[Member]) -> String {
    let all = members.iter().flat_map(|member| member.digests.iter().map(move |digest| (digest, &member.key)));
    set_members(&variable(subject, &TieKind::Natural), &all.collect())
}

/// They follow [`set_natural_keys`]. `sources` are the datastores and steps whose rows will be asked about. With
/// `has_undo`, the versions that only undo data has count too.
pub fn set_surrogate_keys(
    (project, reach): (&Project, &Reach),
    sources: &[String],
    has_undo: bool,
    catalog: &dyn Catalog,
) -> Result<Vec<String>, String> {
    let ties = sources.iter().flat_map(|source| reach.at(source)).flat_map(|holding| &holding.ties);
    let dimensions = ties.filter_map(|tie| if let TieKind::Surrogate(it) = &tie.kind { Some(it) } else { None });
    let mut statements = Vec::new();
    for reference in BTreeSet::from_iter(dimensions) {
        let (Some(table), Some(datastore)) = (project.table(reference), project.datastores.get(reference)) else {
            continue;
        };
        let (kind, mut queries) = (TieKind::Surrogate(reference.clone()), Vec::new());
        let state = catalog.load_state(&table)?;
        let copies = if has_undo { copies_of(&table, catalog)? } else { Vec::new() };
        for table in [table].into_iter().chain(copies) {
            let columns = catalog.columns(&table)?;
            let stored = Stored::new(datastore, &columns, &state);
            let own_key = datastore.member_key();
            for mut mask in stored
                .masks(reach, reference)
                .into_iter()
                .filter(|it| it.holding.ties.iter().any(|tie| tie.is(&own_key)))
            {
                let Some(key) = mask.holding.ties.iter().find(|tie| tie.kind == kind).cloned() else { continue };
                mask.holding.ties.retain(|tie| tie.kind == TieKind::Natural);
                let column = |name: &str| stored.column(name);
                let (key, member) = (erasure::digest(&reach.subject, &key, &column), erasure::member(&mask, &column));
                queries.push(format!("SELECT {key} AS key, {member} AS value FROM {} AS old", sql::table(&table)));
            }
        }
        statements.extend((!queries.is_empty()).then(|| {
            format!(
                "SET VARIABLE {} = (SELECT map(list(key), list(value)) FROM (\n\
                 SELECT DISTINCT ON (key) * FROM ({}) WHERE key IS NOT NULL AND value IS NOT NULL))",
                Name(&variable(&reach.subject, &kind)),
                queries.join("\nUNION ALL ")
            )
        }));
    }
    Ok(statements)
}

/// Gives a key's digest, and then each of its parts as DuckDB writes it, or NULL if it is no value of its type.
pub fn describe_key(subject: &Subject, key: &[String]) -> String {
    let values = || key.iter().map(|text| Text(text).to_string());
    // A cast would round 1.5 onto another member.
    let exact = values().zip(key_texts(subject, values())).zip(&subject.key).map(|((given, text), part)| {
        match part.data_type.exact() {
            Some(_) => format!("CASE WHEN TRY_CAST({given} AS DOUBLE) = CAST({text} AS DOUBLE) THEN {text} END"),
            None => text,
        }
    });
    format!("SELECT {}, {}", key_digest(subject, values()), joined(exact, ", "))
}

/// For each row of the first read that is about a member which the connection knows: that one's digest, and then the
/// parts of the key that the row has for the `successor`.
pub fn new_keys(compiled: &Compiled, [subject, successor]: [&Subject; 2], rekeying: &Rekeying) -> Option<String> {
    let (Rekeying { before, after, .. }, relation) = (rekeying, &compiled.reads.first()?.relation);
    let mask =
        Mask { subject: subject.clone().into(), holding: Holding { ties: vec![before.clone()], ..Holding::default() } };
    let query = format!(
        "SELECT DISTINCT {}, {} FROM {} WHERE {}",
        erasure::digest(subject, before, &by_name),
        key_texts(successor, erasure::values(after, &by_name)).join(", "),
        compiled.ctes.name(relation),
        erasure::erased_condition(&mask, &by_name)
    );
    Some(compiled.ctes.with(&[relation], &query))
}

/// The queries of the digests that computed ties give, in rows whose personal columns have taken this key.
pub fn computed_digests((project, reach): (&Project, &Reach), key: &[String]) -> Vec<String> {
    let mut queries = BTreeSet::new();
    let holdings = project
        .datastores
        .iter()
        .flat_map(|(own, datastore)| reach.at(&own.to_string()).iter().map(move |it| (datastore, it)));
    for (datastore, holding) in holdings {
        for tie in holding.ties.iter().filter(|tie| tie.kind == TieKind::Natural) {
            let is_known = tie
                .parts
                .iter()
                .all(|part| part.as_column().is_some() || part.columns.iter().all(|it| holding.holds(it)));
            if is_known && tie.parts.iter().any(|part| part.as_column().is_none() && !part.columns.is_empty()) {
                let value = |column: &str| {
                    let text = Text(holding.key_position(column).map_or("", |at| &key[at]));
                    format!(
                        "TRY_CAST({text} AS {})",
                        datastore.columns.get(column).map_or(DataType::text(), |it| it.data_type.stored())
                    )
                };
                queries.insert(format!("SELECT {}", erasure::digest(&reach.subject, tie, &value)));
            }
        }
    }
    queries.into_iter().collect()
}

/// A token for one part of the key, which fits every column that holds it. `None` if there is none of its type.
pub fn token((project, reach): (&Project, &Reach), position: usize, random: u128) -> Option<String> {
    let mut types: Vec<&DataType> = vec![&reach.subject.key[position].data_type];
    for (reference, datastore) in &project.datastores {
        let holdings = reach.at(&reference.to_string()).iter();
        let ties = holdings.flat_map(|it| &it.ties).filter(|tie| tie.kind == TieKind::Natural);
        types.extend(ties.filter_map(|tie| Some(&datastore.columns.get(tie.parts[position].as_column()?)?.data_type)));
    }
    let room = |it: &&DataType| match it.kind() {
        Kind::Text { length } => length,
        _ => it.exact().map(|(digits, scale)| u32::from(digits - scale)),
    };
    let room = types.iter().filter_map(room).min().unwrap_or(u32::MAX).min(TOKEN_DIGITS + 1);
    // The first is no zero, so that the text stays as it is when it is cast.
    let digits = |count: u32| {
        let least = 10_u128.pow(count.checked_sub(1)?);
        Some(least + random % (9 * least))
    };
    match types.iter().map(|it| it.kind()).find(|kind| !matches!(kind, Kind::Text { .. })) {
        None => Some(format!("{TOKEN_MARK}{}", digits(room - 1)?)),
        Some(Kind::Integer { .. }) if types.iter().any(|it| it.is_unsigned()) => {
            Some(format!("1{}", digits(room.checked_sub(2)?)? * 5))
        }
        Some(Kind::Integer { .. } | Kind::Decimal { .. }) => Some(format!("-{}", digits(room.checked_sub(1)?)?)),
        Some(Kind::Uuid) => Some(format!("{random:032x}")),
        Some(kind) if kind.is_time() => {
            Some(format!("{}-{}-{}", 1000 + random % 500, 1 + (random >> 16) % 12, 1 + (random >> 32) % 28))
        }
        Some(_) => None,
    }
}

/// Gives a row if the subject's own table, or its undo data, has one of the members that the connection knows.
pub fn find_in_own_table(
    (project, reach): (&Project, &Reach),
    catalog: &dyn Catalog,
) -> Result<Option<String>, String> {
    let Some((reference, table)) = reach.root.as_ref().and_then(|root| Some((root, project.table(root)?))) else {
        return Ok(None);
    };
    let (datastore, state, mut queries) = (&project.datastores[reference], catalog.load_state(&table)?, Vec::new());
    for table in copies_of(&table, catalog)?.into_iter().chain([table]) {
        let columns = catalog.columns(&table)?;
        let stored = Stored::new(datastore, &columns, &state);
        let natural = |mut mask: Mask| {
            mask.holding.ties.retain(|tie| tie.kind == TieKind::Natural && tie.is(&datastore.member_key()));
            erasure::erased_condition(&mask, &|name| stored.column(name))
        };
        let condition = sql::any(stored.masks(reach, reference).into_iter().map(natural));
        queries.extend(
            (!columns.is_empty()).then(|| format!("SELECT 'yes' FROM {} AS old WHERE {condition}", sql::table(&table))),
        );
    }
    Ok((!queries.is_empty()).then(|| queries.join("\nUNION ALL ") + " LIMIT 1"))
}
