//! What a DuckLake needs of its settings, and of the tables that it is to hold.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Place};
use crate::project::{DatastoreRef, Lake, Project, S3Url, WarehouseSetting};
use crate::types::{DataType, Kind};
use crate::words::plural;

/// `place` is that of the key `warehouse`.
pub(super) fn setting(Lake { catalog, files, .. }: &Lake, place: &Place) -> Vec<Diagnostic> {
    let (place, mut found) = (place.at("ducklake"), Vec::new());
    let key = if catalog.system.is_file() { "catalog" } else { "catalog_from" };
    found.extend(catalog.check().err().map(|why| place.at(key).error(why)));
    let fault = match S3Url::is_one(files) {
        true => S3Url::parse(files).err(),
        false if files.contains("://") => Some("a lake's files are in a folder, or under s3://bucket/prefix"),
        false if Path::new(".").join(files.trim()) == Path::new(".") => {
            Some("a lake's files need a folder of their own")
        }
        false => None,
    };
    found.extend(fault.map(|why| place.at("files").error(why)));
    found
}

/// One warning for all of the project's indexes.
pub(super) fn indexes(project: &Project, place: &Place) -> Option<Diagnostic> {
    let stored = project.datastores.iter().filter(|(reference, _)| is_loaded(project, reference));
    let count = stored.flat_map(|(_, it)| it.active_constraints()).filter(|(_, it)| it.in_database).count();
    (count > 0 && project.settings.warehouse_in_use().lake().is_some()).then(|| {
        let declared = plural(count, "constraint");
        place.warning(format!("a lake has no indexes, so none is built for {declared}. Keys are still checked"))
    })
}

fn is_loaded(project: &Project, reference: &DatastoreRef) -> bool {
    project.interfaces.values().any(|interface| interface.target.as_ref() == Some(reference))
}

/// Errors where the warehouse in use is a lake, and warnings where only another one is.
pub(super) fn column_types(project: &Project, reference: &DatastoreRef, place: &Place) -> Vec<Diagnostic> {
    let settings = &project.settings;
    let mut all = settings.contexts.values().map(|it| &it.warehouse).chain([&settings.warehouse]);
    let has_lake = all.any(|it| matches!(it, Some(WarehouseSetting::Lake(_))));
    let Some(datastore) = project.datastores.get(reference).filter(|_| has_lake && is_loaded(project, reference))
    else {
        return Vec::new();
    };
    let (is_in_use, mut found) = (settings.warehouse_in_use().lake().is_some(), Vec::new());
    for (name, column) in &datastore.columns {
        let Some(other) = in_place_of(&column.data_type) else { continue };
        let (place, message) = (place.at(name), format!("a lake can't hold every {} exactly", column.data_type));
        let fault = if is_in_use { place.error(message) } else { place.warning(message) };
        found.push(fault.hint(format!("use {other}")));
    }
    found
}

/// What to use for a type whose values Parquet rounds or DuckLake refuses. `None` for any other.
pub fn in_place_of(data_type: &DataType) -> Option<&'static str> {
    if data_type.holds_arrays() {
        return Some("a list without a length, such as INTEGER[]");
    }
    // DuckDB can't write an infinite one to Parquet.
    if data_type.to_string().contains("TIMESTAMP_S") {
        return Some("TIMESTAMP");
    }
    data_type.kinds().find_map(|kind| match kind {
        Kind::Integer { digits: 38 } => Some("DECIMAL(38,0)"),
        Kind::Interval => Some("a number of days or seconds, or VARCHAR"),
        Kind::TimeWithZone | Kind::Other => Some("VARCHAR"),
        _ => None,
    })
}
