//! Seeds and sources as datastores. Their data stays where it is.

use std::sync::Arc;

use super::manifest::{Node, text};
use super::text::relation;
use super::{Importer, column_of};
use crate::check;
use crate::project::{Csv, Database, Datastore, Location, Object, System, same_name};
use crate::types::DataType;

/// What dbt takes for NULL in a seed, beside an empty field.
const NULL_WORDS: [&str; 3] = ["null", "NULL", "Null"];
const BIGINT_DIGITS: u8 = 19;

fn folder_and_file(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

/// Whether it is an ISO timestamp whose offset isn't zero.
fn has_offset(field: &str) -> bool {
    let Some((time, offset)) = field.rsplit_once(['+', '-']) else { return false };
    let is_time = matches!(time.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', ..]);
    is_time && offset.contains(|digit| matches!(digit, '1'..='9'))
}

/// To the type that DuckDB guesses for such numbers in a text file, and that dbt's models therefore compute with.
fn widen(data_type: &mut DataType) {
    match data_type.exact() {
        Some((_, 1..)) => *data_type = DataType::reported("DOUBLE"),
        Some((..BIGINT_DIGITS, 0)) => *data_type = DataType::reported("BIGINT"),
        _ => {}
    }
}

impl<'a> Importer<'a> {
    pub(super) fn seed(&mut self, id: &'a str, node: &Node) -> Result<(), String> {
        let found =
            self.manifest.paths_of(node).iter().find_map(|path| Some((self.disk.find(path)?, self.disk.text(path)?)));
        let (path, content) = found.ok_or(format!("Its file {} can't be read.", node.original_file_path))?;
        let (folder, file) = folder_and_file(&path);
        let location = Location::Files(folder.to_owned());
        let delimiter = node.setting("delimiter").unwrap_or(",");
        let mut datastore = match self.table(node) {
            Ok((_, table)) => {
                let csv = Csv { delimiter: Some(delimiter.to_owned()), header: Some(true), ..Csv::default() };
                Datastore { csv, columns: table.columns, ..Datastore::default() }
            }
            Err(_) => self.guessed_seed(node, &location, file)?,
        };
        let fields = || content.lines().flat_map(|line| line.split(delimiter)).map(|field| field.trim_matches('"'));
        for word in NULL_WORDS.into_iter().filter(|word| fields().any(|field| field == *word)) {
            let lacking = datastore.columns.values_mut().filter(|column| !column.null_if.iter().any(|it| it == word));
            lacking.for_each(|column| column.null_if.push(word.to_owned()));
        }
        if datastore.columns.values().any(|it| it.data_type.to_string() == "TIMESTAMP") && fields().any(has_offset) {
            let how = "A time with an offset is converted to the project's time zone, where dbt drops the offset.";
            self.report.differs(&node.label(), how);
        }
        datastore.resource = Some(file.to_owned());
        self.add_source(id, node, ("seeds", location), datastore)
    }

    /// For a seed that dbt hasn't loaded.
    fn guessed_seed(&mut self, node: &Node, location: &Location, file: &str) -> Result<Datastore, String> {
        let mut datastore = self.disk.reverse(location, file).map_err(|why| format!("It can't be read: {why}."))?;
        for (name, declared) in node.config.get("column_types").and_then(|it| it.as_object()).into_iter().flatten() {
            if let Some((name, data_type)) = column_of(&datastore, name).zip(text(declared).parse().ok()) {
                datastore.columns[&name].data_type = data_type;
            }
        }
        let why = "dbt's database lacks the table, so the types were found from the file, and may not be dbt's. \
            For those, run dbt seed before the import.";
        self.report.differs(&node.label(), why);
        Ok(datastore)
    }

    pub(super) fn source(&mut self, id: &'a str, node: &Node) -> Result<(), String> {
        let is_its_table = |seed: &Node| {
            let names = |it: &'_ Node| [it.database.clone(), it.schema.clone(), it.alias.clone()];
            seed.resource_type == "seed" && names(seed).iter().zip(names(node)).all(|(a, b)| same_name(a, &b))
        };
        let seeded = self.datastores.iter().find(|(seed, _)| self.manifest.node(seed).is_some_and(is_its_table));
        if let Some((_, reference)) = seeded {
            self.keep_datastore(id, node, reference.clone());
            return Ok(());
        }
        let (model, relation) = (node.source_name.as_deref().unwrap_or_default(), relation(node)?);
        if let Some(path) = relation.path() {
            let (folder, file) = folder_and_file(path);
            let location = Location::Files(self.disk.find(folder).ok_or(format!("There is no folder {folder}."))?);
            let mut datastore =
                self.disk.reverse(&location, file).map_err(|why| format!("It can't be read: {why}."))?;
            if !file.ends_with(".parquet") {
                datastore.columns.values_mut().for_each(|column| widen(&mut column.data_type));
                let why = "The types were found from the file, and may not be those that DuckDB would guess.";
                self.report.differs(&node.label(), why);
            }
            return self.add_source(
                id,
                node,
                (model, location),
                Datastore { resource: Some(file.to_owned()), ..datastore },
            );
        }
        if let Some(call) = node.relation_name.as_ref().filter(|name| name.ends_with(')')) {
            return Err(format!("It is read by `{call}`, and only a table or a plain path becomes a datastore."));
        }
        let (location, datastore) = self.table(node).map_err(|why| format!("It can't be read: {why}."))?;
        self.add_source(id, node, (model, location), datastore)
    }

    /// dbt's database, and the resource in it.
    pub(super) fn table_name(&self, node: &Node) -> Result<(Database, String), String> {
        let address = self.disk.database(&node.database)?;
        let resource =
            if node.schema == "main" { node.alias.clone() } else { format!("{}.{}", node.schema, node.alias) };
        Ok((Database::new(System::Duckdb, address), resource))
    }

    /// In dbt's database.
    pub(super) fn table(&self, node: &Node) -> Result<(Location, Datastore), String> {
        let (database, resource) = self.table_name(node)?;
        let location = Location::Database(database);
        let datastore = self.disk.reverse(&location, &resource)?;
        Ok((location, Datastore { resource: Some(resource), ..datastore }))
    }

    fn add_source(
        &mut self,
        id: &'a str,
        node: &Node,
        (model, location): (&str, Location),
        mut datastore: Datastore,
    ) -> Result<(), String> {
        let model = self.model_at(model, location);
        let reference = self.free_datastore(&model, &node.name);
        datastore.resource.take_if(|resource| *resource == reference.name);
        let mut project = self.project.clone();
        project.datastores.insert(reference.clone(), Arc::new(datastore));
        if let Some(error) =
            check::object(&project, &Object::Datastore(reference.clone())).iter().find(|it| it.is_error())
        {
            return Err(format!("Its datastore would have an error: {}.", error.message));
        }
        self.project = project;
        self.keep_datastore(id, node, reference);
        Ok(())
    }
}
