//! A target's rejects: listing them, and the user's decisions.

use std::collections::BTreeMap;

use starwright_core::api::{
    AskDecision, AskRejects, Decision, Heading, Reject, RejectGroup, RejectStatus, Rejects, Rows, Selection,
};
use starwright_core::flow::{Flow, Target, is_internal};
use starwright_core::format;
use starwright_core::load::carried::rejects;
use starwright_core::project::same_name;
use starwright_core::types::DataType;
use starwright_core::words::listed;

use crate::check;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::{Access, Session};

/// The target of an interface, and the columns that it maps.
fn loaded_by(engine: &Engine, interface: &str) -> Result<(Target, Vec<String>)> {
    check::interfaces_selected_by(engine, &[interface.to_owned()])?;
    let Flow { target, body, diagnostics, .. } = Flow::analyse(&engine.project, interface, &engine.current_values()?);
    Ok((
        target.ok_or_else(|| Error::Invalid(format::locate(&engine.project, diagnostics)))?,
        body.columns.into_iter().filter(|column| !is_internal(column)).collect(),
    ))
}

pub fn rejects(engine: &Engine, AskRejects { interface, selection, offset, limit }: &AskRejects) -> Result<Rejects> {
    let ((target, columns), session) = (loaded_by(engine, interface)?, engine.open(Access::Read, [])?);
    let heading = |name: &String| {
        Some(Heading { name: name.clone(), data_type: target.datastore.columns.get(name)?.data_type.clone() })
    };
    let mut found = Rejects { columns: columns.iter().filter_map(heading).collect(), ..Rejects::default() };
    if session.has_state {
        let group = |row: Vec<Option<String>>| {
            let [Some(word), Some(constraint), Some(count)] = <[_; 3]>::try_from(row).ok()? else { return None };
            Some(RejectGroup { status: status(&word)?, constraint, count: count.parse().ok()? })
        };
        found.groups = session.rows(&rejects::groups(&target.table))?.into_iter().filter_map(group).collect();
        found.rows = list(&session, &target, &columns, selection, *offset, *limit)?;
    }
    Ok(found)
}

/// Gives the number of rejects that changed.
pub fn decide(engine: &Engine, AskDecision { interface, selection, decision }: &AskDecision) -> Result<u64> {
    let ((target, columns), session) = (loaded_by(engine, interface)?, engine.open(Access::Write, [])?);
    let chosen = match session.has_state {
        true => list(&session, &target, &columns, selection, 0, selection.ids.as_ref().map_or(Some(2), |_| None))?,
        false => Vec::new(),
    };
    let unknown = selection.ids.iter().flatten().find(|id| chosen.iter().all(|reject| reject.id != **id));
    let sql = match (decision, &chosen[..], unknown) {
        (.., Some(id)) => return Err(Error::NotFound(format!("`{interface}` has no reject {id}"))),
        (_, [], _) => return Ok(0),
        (Decision::Dismiss, ..) => rejects::dismiss(&target.table, selection),
        (Decision::Reopen, ..) => rejects::reopen(&target.table, selection),
        (Decision::Correct(values), [reject], _) => {
            rejects::correct(&target.table, selection, &corrected(&session, &target, &columns, reject, values)?)
        }
        (Decision::Correct(_), ..) => return Err(Error::Usage("a correction is for one reject".to_owned())),
    };
    session.execute(&sql)
}

fn status(word: &str) -> Option<RejectStatus> {
    RejectStatus::ALL.iter().copied().find(|status| status.word() == word)
}

fn list(
    session: &Session,
    target: &Target,
    columns: &[String],
    selection: &Selection,
    offset: u64,
    limit: Option<u64>,
) -> Result<Vec<Reject>> {
    let reject = |row: Vec<Option<String>>| {
        let (head, cells) = row.split_first_chunk::<7>()?;
        let [Some(id), Some(word), Some(constraint), Some(reason), origin, Some(run), Some(bad_columns)] = head.clone()
        else {
            return None;
        };
        let (as_read, values) = cells.split_at_checked(columns.len())?;
        let (id, status, run, bad_columns) =
            (id.parse().ok()?, status(&word)?, run.parse().ok()?, serde_json::from_str(&bad_columns).ok()?);
        Some(Reject {
            id,
            status,
            constraint,
            reason,
            origin,
            run,
            bad_columns,
            as_read: as_read.to_vec(),
            values: values.to_vec(),
        })
    };
    let rows = session.rows(&rejects::list(target, columns, selection, offset, limit))?;
    rows.into_iter()
        .map(|row| reject(row).ok_or_else(|| Error::Failed("a stored reject is damaged".to_owned())))
        .collect()
}

/// The whole row as the user wants it. Each value must be one of its column's type.
fn corrected<'a>(
    session: &Session,
    target: &Target,
    columns: &'a [String],
    reject: &'a Reject,
    values: &'a BTreeMap<String, Option<String>>,
) -> Result<Vec<(&'a str, Option<&'a str>)>> {
    if reject.constraint == rejects::UNKNOWN_GROUP {
        return Err(Error::Failed("this row may belong to others, so only its source can be corrected".to_owned()));
    }
    if let Some(unknown) = values.keys().find(|name| !columns.iter().any(|column| same_name(column, name))) {
        return Err(Error::Usage(format!("the row has no column `{unknown}`: it has {}", listed(columns))));
    }
    let mut row = Vec::new();
    for ((column, current), read) in columns.iter().zip(&reject.values).zip(&reject.as_read) {
        let given = values.iter().find(|(name, _)| same_name(name, column)).map(|(_, value)| value);
        let is_unknown = reject.bad_columns.contains(column) && current.is_none() && read.is_none();
        let data_type =
            target.datastore.columns.get(column).map_or(DataType::text(), |column| column.data_type.clone());
        let value = given.unwrap_or(current).as_deref().filter(|text| data_type.is_text() || !text.trim().is_empty());
        match value {
            None if is_unknown && given.is_none() => {
                return Err(Error::Failed(format!("the correction needs a value for `{column}`")));
            }
            Some(text) if session.list(&rejects::is_valid(text, &data_type).sql())? != ["true"] => {
                return Err(Error::Failed(format!("{column}: \"{text}\" is not a value of type {data_type}")));
            }
            _ => row.push((column.as_str(), value)),
        }
    }
    Ok(row)
}

/// Rejects as one table: what is known of each, and then its row.
pub fn as_rows(Rejects { columns, rows, .. }: Rejects, with_status: bool) -> Rows {
    let labels = [
        ("reject", "BIGINT"),
        ("status", "VARCHAR"),
        ("constraint", "VARCHAR"),
        ("reason", "VARCHAR"),
        ("origin", "VARCHAR"),
        ("run", "BIGINT"),
    ];
    let is_shown = |position: &usize| with_status || *position != 1;
    // A bad value is text, whatever its column's type, and a column of the target may have a label's name.
    let free = |label: &str| {
        starwright_core::project::unique_name(label, |name| columns.iter().any(|column| same_name(&column.name, name)))
    };
    let head = (0..labels.len())
        .filter(is_shown)
        .map(|i| Heading { name: free(labels[i].0), data_type: DataType::reported(labels[i].1) });
    let headings = head
        .chain(columns.iter().map(|column| Heading { name: column.name.clone(), data_type: DataType::text() }))
        .collect();
    let row = |Reject { id, status, constraint, reason, origin, run, values, .. }: Reject| {
        let head = [
            Some(id.to_string()),
            Some(status.word().to_owned()),
            Some(constraint),
            Some(reason),
            origin,
            Some(run.to_string()),
        ];
        head.into_iter()
            .enumerate()
            .filter(|(position, _)| is_shown(position))
            .map(|(_, cell)| cell)
            .chain(values)
            .collect()
    };
    Rows { columns: headings, total: rows.len() as u64, rows: rows.into_iter().map(row).collect() }
}
