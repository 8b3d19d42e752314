//! Looks at what is stored: whether it meets its constraints, and how its table differs from its datastore.

use starwright_core::api::{Effect, Finding, IndexState, QuestionKind, TableState, Verified};
use starwright_core::compile::OnError;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::{Flow, Values, is_bookkeeping};
use starwright_core::format;
use starwright_core::inspect::{preview, validate};
use starwright_core::load::Catalog;
use starwright_core::load::identity::Pairing;
use starwright_core::load::tables::Shape;
use starwright_core::project::{DatastoreRef, Object};
use starwright_core::warehouse::duckdb::index::Index;
use starwright_core::warehouse::duckdb::migrate::{Alterations, alterations};
use starwright_core::words::did_you_mean;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::Access;
use crate::{check, source, step};

/// Each name is an interface, which stands for its target, or a datastore. None means all of the warehouse.
pub fn datastores_named(engine: &Engine, names: &[String]) -> Result<Vec<DatastoreRef>> {
    let project = &engine.project;
    if names.is_empty() {
        let broken = project
            .faults
            .keys()
            .filter_map(|object| if let Object::Datastore(broken) = object { Some(broken) } else { None });
        let broken = broken.filter(|broken| !project.datastores.contains_key(broken));
        return Ok(project
            .datastores
            .keys()
            .filter(|name| project.table(name).is_some())
            .chain(broken)
            .cloned()
            .collect());
    }
    let named = |name: &String| {
        let datastore = name.parse().ok().filter(|name: &DatastoreRef| {
            project.datastores.contains_key(name) || project.faults.contains_key(&Object::Datastore(name.clone()))
        });
        datastore.or_else(|| project.interfaces.get(name)?.target.clone()).ok_or_else(|| {
            let known = project.interfaces.keys().cloned().chain(project.datastores.keys().map(ToString::to_string));
            let near = did_you_mean(name, known);
            Error::Usage(format!("there is no datastore, or interface with a target, named `{name}`{near}"))
        })
    };
    names.iter().map(named).collect()
}

/// Applies the active `static` constraints to all of a datastore's rows, compares them with a fresh read if an interface
/// loads it, and changes nothing.
pub fn verify(engine: &Engine, datastore: &DatastoreRef, values: &Values) -> Result<Verified> {
    let mut flow = Flow::of_constraints(&engine.project, datastore, values);
    flow.uses.insert(Object::Datastore(datastore.clone()));
    check::refuse_errors(engine, std::slice::from_ref(&flow), false)?;
    let (mut session, sources) = source::open_with_data(engine, &flow)?;
    let compiled = session.compile(OnError::Capture, &flow, &sources);
    let count = preview::read_count(&compiled, 0)
        .ok_or_else(|| Error::NotFound(format!("there is no datastore `{datastore}`")))?;
    if sources.first() == Some(&starwright_core::compile::read::ResolvedSource::Declared) {
        return Ok(Verified {
            datastore: datastore.clone(),
            rows: None,
            findings: Vec::new(),
            differences: None,
            fixes: Vec::new(),
        });
    }
    let columns =
        ("columns".to_owned(), "types, lengths and required values".to_owned(), validate::bad_values(&compiled, 0));
    let constraints = flow
        .constraints
        .iter()
        .map(|one| (one.name.clone(), one.describe(), validate::violations(&compiled, &flow, one)));
    let finding = |(constraint, requires, report): (String, String, Option<String>)| {
        let (broken, examples) = report.map(|sql| session.report(&sql)).transpose()?.flatten().unwrap_or_default();
        Ok(Finding { constraint, requires, broken, examples })
    };
    let findings = [columns].into_iter().chain(constraints).map(finding).collect::<Result<_>>()?;
    let rows = Some(session.count(&count)?);
    drop(session);
    let loader = engine.project.interfaces.iter().find(|(_, interface)| interface.target.as_ref() == Some(datastore));
    let differences = loader.map(|(name, _)| step::compare(engine, name, values));
    let fixes = differences.iter().filter_map(|it| it.as_ref().err()).flat_map(Error::fixes).collect();
    let differences = differences.map(|it| it.map_err(|error| error.to_string()));
    Ok(Verified { datastore: datastore.clone(), rows, findings, differences, fixes })
}

pub fn table_state(engine: &Engine, reference: &DatastoreRef) -> Result<TableState> {
    let declared = engine.project.datastores.get(reference).zip(engine.project.table(reference));
    let (datastore, table) =
        declared.ok_or_else(|| Error::NotFound(format!("`{reference}` is not a table of the warehouse")))?;
    let errors: Vec<_> = starwright_core::check::object(&engine.project, &Object::Datastore(reference.clone()));
    if errors.iter().any(Diagnostic::is_error) {
        return Err(Error::Invalid(format::locate(&engine.project, errors)));
    }
    let session = engine.open(Access::Read, [])?;
    let mut stored = session.table_info(&table)?;
    stored.columns.retain(|column| !is_bookkeeping(&column.name));
    let loader = engine.project.interfaces.iter().find(|(_, interface)| interface.target.as_ref() == Some(reference));
    let values = engine.current_values()?;
    let mappings = loader.map(|(name, _)| Flow::analyse(&engine.project, name, &values).mapping_logic());
    let before = session.load_state(&table).map_err(Error::Failed)?;
    let pairing = Pairing::new(datastore, &stored.columns, &before, &mappings.unwrap_or_default());
    let shape = Shape {
        reference: reference.clone(),
        datastore: (**datastore).clone(),
        table,
        has_default_rows: false,
        is_internal: false,
        numbering: None,
    };
    let mut state = TableState { exists: !stored.columns.is_empty(), ..TableState::default() };
    let Alterations { guards, changes, .. } = alterations(&shape, &stored, &pairing);
    state.changes = changes.into_iter().map(|change| change.name).collect();
    for guard in guards {
        let Effect::Ask(QuestionKind::Column, column) = guard.effect else { continue };
        // It quotes a value, of a column that may no longer be declared.
        let told = |loss| if engine.is_for_viewer { "a change would lose stored values".to_owned() } else { loss };
        state.losses.extend(session.list(&guard.sql)?.pop().map(|loss| (column, told(loss))));
    }
    let wanted = Index::of(datastore);
    let built = |index: &Index| if stored.indexes.contains(index) { IndexState::Built } else { IndexState::Pending };
    let obsolete = stored.indexes.iter().filter(|old| wanted.iter().all(|index| index.constraint != old.constraint));
    let indexes =
        wanted.iter().map(|index| (index, built(index))).chain(obsolete.map(|old| (old, IndexState::Obsolete)));
    state.indexes = indexes.map(|(index, state)| (index.constraint.clone(), state)).collect();
    Ok(state)
}
