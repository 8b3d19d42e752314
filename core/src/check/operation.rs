//! What is wrong with a plan, or with the contexts.

use std::path::Path;

use super::lake;
use crate::diagnostic::{Diagnostic, Place};
use crate::order::Graph;
use crate::project::{
    Export, ExportKind, Location, MAX_RETRIES, Plan, Project, System, WarehouseSetting, check_identifiers, check_name,
    find,
};

const MAX_PARALLEL_STEPS: u32 = 64;

/// Whether a cron expression can be read is for the server to say.
pub(super) fn plan(project: &Project, plan: &Plan, place: &Place) -> Vec<Diagnostic> {
    let (graph, mut found) = (Graph::new(project), Vec::new());
    for (index, selector) in plan.run.iter().enumerate() {
        found
            .extend(graph.select(std::slice::from_ref(selector)).err().map(|why| place.at("run").at(index).error(why)));
    }
    if let Some(schedule) = &plan.schedule {
        let place = place.at("schedule");
        if schedule.every.is_some() == schedule.cron.is_some() {
            found.push(place.error("a schedule has exactly one of `every` and `cron`"));
        }
        let unknown = schedule.context.as_ref().and_then(|name| project.settings.context(name).err());
        found.extend(unknown.map(|why| place.at("context").error(why)));
    }
    if plan.retries > MAX_RETRIES {
        found.push(place.at("retries").error(format!("there can't be more than {MAX_RETRIES} retries")));
    }
    for (index, export) in plan.exports.iter().enumerate() {
        let place = place.at("exports").at(index);
        found.extend(self::export(project, export, &place));
        let is_same = |other: &Export| {
            (&other.file, &other.to) == (&export.file, &export.to)
                && (export.to.is_none() || other.model == export.model)
        };
        if export.kind().is_ok() && plan.exports[..index].iter().any(is_same) {
            let key = if export.to.is_some() { "to" } else { "file" };
            found.push(place.at(key).error(format!("{} is written twice", export.destination())));
        }
    }
    if let Some(webhook) = &plan.webhook {
        let place = place.at("webhook");
        match (&webhook.url, &webhook.url_from) {
            (Some(url), None) if !url.starts_with("http://") && !url.starts_with("https://") => {
                found.push(place.at("url").error("a webhook's URL starts with https:// or http://"));
            }
            (None, Some(name)) if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                found
                    .push(place.at("url_from").error("this is the name of an environment variable that holds the URL"));
            }
            (Some(_), None) | (None, Some(_)) => {}
            _ => found.push(place.error("a webhook has exactly one of `url` and `url_from`")),
        }
    }
    found
}

fn export(project: &Project, export: &Export, place: &Place) -> Vec<Diagnostic> {
    let of_model = |key: &str, name: &str, is_right: fn(&Location) -> bool, wrong: &str| match project.models.get(name)
    {
        None => Some(place.at(key).error(format!("there is no model `{name}`")).suggest(name, project.models.keys())),
        Some(model) => (!is_right(&model.location)).then(|| place.at(key).error(format!("`{name}` {wrong}"))),
    };
    let exported = |name| of_model("model", name, |it| matches!(it, Location::Schema(_)), "is not in the warehouse");
    let is_postgres = |it: &Location| matches!(it, Location::Database(it) if it.system == System::Postgres);
    let found = match export.kind() {
        Err(fault) => [Some(place.error(fault)), None],
        Ok(ExportKind::Datastore { datastore, .. }) => {
            let is_unknown = !project.datastores.contains_key(datastore);
            [is_unknown.then(|| project.no_datastore(datastore, &place.at("datastore"))), None]
        }
        Ok(ExportKind::Model { model, .. }) => [exported(model), None],
        Ok(ExportKind::Delivery { model, to }) => [
            exported(model),
            of_model("to", to, is_postgres, "is not a `postgres` model, so nothing can be delivered to it"),
        ],
    };
    found.into_iter().flatten().collect()
}

pub(super) fn settings(project: &Project, place: &Place) -> Vec<Diagnostic> {
    let settings = &project.settings;
    let mut found = check_identifiers(&place.at("contexts"), settings.contexts.keys());
    if settings.keep_runs() == 0 {
        found.push(place.at("keep_runs").error("at least 1 run is kept"));
    }
    if !(1..=MAX_PARALLEL_STEPS).contains(&settings.parallel_steps()) {
        found.push(place.at("parallel_steps").error(format!("from 1 to {MAX_PARALLEL_STEPS} steps can run at once")));
    }
    found.extend(settings.keep_undo().err().map(|why| place.at("keep_undo").error(why)));
    found.extend(settings.memory_limit().err().map(|why| place.at("memory_limit").error(why)));
    // Under one folder, `./a` and `a` are equal paths.
    let path = |warehouse: &str| Path::new(".").join(warehouse);
    let of_lake = |warehouse: &WarehouseSetting, place: &Place| {
        warehouse.lake().map(|it| lake::setting(it, &place.at("warehouse"))).unwrap_or_default()
    };
    found.extend(of_lake(&settings.warehouse(), place));
    let in_use = settings.context_in_use.as_ref().map_or(place.clone(), |name| place.at("contexts").at(name));
    found.extend(lake::indexes(project, &in_use.at("warehouse")));
    let mut warehouses = vec![settings.warehouse().path()];
    for (name, context) in &settings.contexts {
        let (place, setting) = (place.at("contexts").at(name), settings.warehouse_of(name));
        let warehouse = setting.path();
        found.extend(of_lake(&setting, &place));
        found.extend(check_name(name).err().map(|why| place.error(why)));
        if warehouses.iter().any(|it| path(it) == path(&warehouse)) {
            let shared = format!("{setting} is another context's too, so they share rows, load state and history");
            found.push(place.at("warehouse").warning(shared));
        } else if let Some(other) =
            warehouses.iter().find(|it| path(it).with_extension("") == path(&warehouse).with_extension(""))
        {
            let clash = format!("{warehouse} and {other} would have one folder for their histories");
            found.push(place.at("warehouse").error(clash).hint("make them differ before the last dot"));
        }
        warehouses.push(warehouse);
        for name in context.variables.keys().filter(|name| find(&settings.variables, name).is_none()) {
            let unknown = place.at("variables").at(name).error(format!("there is no variable `{name}`"));
            found.push(unknown.suggest(name, settings.variables.keys()));
        }
        for (name, model) in &context.models {
            let place = place.at("models").at(name);
            if !project.models.contains_key(name) {
                found.push(place.error(format!("there is no model `{name}`")).suggest(name, project.models.keys()));
            }
            found.extend(super::location(&model.location, &place));
        }
    }
    found
}
