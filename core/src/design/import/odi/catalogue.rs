//! ODI's models and datastores: those that the export defines, and those that its mappings only name.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::export::{Export, Row, ordered};
use super::types::Declared;
use crate::project::{FileFormat, fold, same_name};

#[derive(Default)]
pub struct Model<'a> {
    pub name: String,
    pub code: String,
    /// Such as `ORACLE` or `FILE`. It is empty if the export doesn't tell.
    pub technology: String,
    pub logical_schema: String,
    pub row: Option<&'a Row>,
}

#[derive(Default)]
pub struct Table<'a> {
    pub model: usize,
    pub name: String,
    pub row: Option<&'a Row>,
    /// By name in lower case.
    pub columns: IndexMap<String, Column<'a>>,
    pub is_read: bool,
    pub is_loaded: bool,
}

pub struct Column<'a> {
    pub name: String,
    pub declared: Declared,
    pub row: Option<&'a Row>,
}

#[derive(Default)]
pub struct Catalogue<'a> {
    pub models: Vec<Model<'a>>,
    pub tables: Vec<Table<'a>>,
    /// By the model, and the name in lower case.
    by_name: HashMap<(usize, String), usize>,
}

impl Table<'_> {
    /// Its name in the database, or that of its file.
    pub fn resource(&self) -> &str {
        self.row.map(|row| row.get("ResName")).filter(|name| !name.is_empty()).unwrap_or(&self.name)
    }

    /// A table that the export defines has its columns already.
    pub fn mention(&mut self, name: &str, declared: Declared) {
        if self.row.is_none() {
            let new = || Column { name: name.to_owned(), declared: Declared::default(), row: None };
            let column = self.columns.entry(fold(name)).or_insert_with(new);
            if column.declared.name.is_empty() {
                column.declared = declared;
            }
        }
    }
}

impl<'a> Catalogue<'a> {
    pub fn new(export: &'a Export) -> Self {
        let mut catalogue = Self::default();
        let mut models: Vec<&Row> = export.all("SnpModel").iter().collect();
        models.sort_by_key(|row| (code_of(row), std::cmp::Reverse(row.get("LastDate"))));
        models.dedup_by_key(|row| code_of(row));
        catalogue.models.extend(models.into_iter().map(|row| Model {
            name: row.any(&["ModName", "CodMod"]).to_owned(),
            code: code_of(row).to_owned(),
            technology: row.get("TechIntName").to_uppercase(),
            logical_schema: row.get("LschemaName").to_owned(),
            row: Some(row),
        }));
        let mut tables: Vec<&Row> = export.all("SnpTable").iter().collect();
        tables.sort_by_key(|row| (row.get("TableName"), std::cmp::Reverse(row.get("LastDate"))));
        for row in tables {
            let table = catalogue.of_row(export, row);
            let table = &mut catalogue.tables[table];
            let columns = ordered(export.parts(row, "SnpCol", "ITable"), "Pos");
            // One that was exported without its children says no more than a mapping does.
            if table.row.is_some() || columns.is_empty() {
                continue;
            }
            table.row = Some(row);
            for row in columns {
                let (name, type_name) = (row.get("ColName").to_owned(), row.get("SourceDt").to_uppercase());
                let declared = Declared { name: type_name, length: row.number("Longc"), scale: row.number("Scalec") };
                table.columns.entry(fold(&name)).or_insert(Column { name, declared, row: Some(row) });
            }
        }
        catalogue
    }

    /// By its name or its code. One of them may be empty.
    pub fn model(&mut self, name: &str, code: &str) -> usize {
        let by_code = |code: &str| self.models.iter().position(|it| !code.is_empty() && same_name(&it.code, code));
        let by_name = |name: &str| self.models.iter().position(|it| same_name(&it.name, name));
        let name = if name.is_empty() { code } else { name };
        by_code(code).or_else(|| by_name(name)).unwrap_or_else(|| {
            self.models.push(Model { name: name.to_owned(), code: code.to_owned(), ..Model::default() });
            self.models.len() - 1
        })
    }

    pub fn table(&mut self, model: usize, name: &str) -> usize {
        *self.by_name.entry((model, fold(name))).or_insert_with(|| {
            self.tables.push(Table { model, name: name.to_owned(), ..Table::default() });
            self.tables.len() - 1
        })
    }

    pub fn of_row(&mut self, export: &Export, row: &Row) -> usize {
        let model = match export.linked(row, "IMod", "SnpModel", "IMod") {
            Some(model) => self.model("", code_of(model)),
            None => {
                // A database's table may have a file's format too, but not a file's name.
                let is_file = row.has("FileFormat") && FileFormat::of(row.get("ResName")).is_some();
                let name = export.name(row, "IMod", "SnpModel", "ModName");
                let model = self.model(name.unwrap_or(if is_file { "odi_files" } else { "odi_tables" }), "");
                if is_file && self.models[model].technology.is_empty() {
                    "FILE".clone_into(&mut self.models[model].technology);
                }
                model
            }
        };
        self.table(model, row.get("TableName"))
    }

    /// The table whose id a field has.
    pub fn linked(&mut self, export: &Export, from: &Row, field: &str) -> Option<usize> {
        if let Some(row) = export.own(from, field, "SnpTable", "ITable") {
            return Some(self.of_row(export, row));
        }
        let mention = export.mention(from, field, "SnpTable");
        match mention.and_then(|it| it.name_of("SNP_MODEL").zip(it.name_of("SNP_TABLE"))) {
            Some((model, table)) => {
                let model = self.model(model, "");
                Some(self.table(model, table))
            }
            None => export.linked(from, field, "SnpTable", "ITable").map(|row| self.of_row(export, row)),
        }
    }

    pub fn technology(&self, table: usize) -> &str {
        &self.models[self.tables[table].model].technology
    }

    /// Whether its values follow Oracle's rules. A file's do once they are staged.
    pub fn is_oracle(&self, table: usize) -> bool {
        matches!(self.technology(table), "ORACLE" | "FILE" | "")
    }

    /// `MODEL.TABLE`.
    pub fn origin(&self, table: usize) -> String {
        let table = &self.tables[table];
        format!("{}.{}", self.models[table.model].name, table.name).replace(char::is_control, " ")
    }

    /// For each table that is only read, a loaded one that is the same table of the database.
    pub fn twins(&self) -> HashMap<usize, usize> {
        let place = |table: &Table| {
            let model = &self.models[table.model];
            let is_known = table.row.is_some() && !model.logical_schema.is_empty();
            is_known.then(|| (model.logical_schema.clone(), fold(table.resource())))
        };
        let tables = || self.tables.iter().enumerate();
        let loaded: HashMap<_, _> =
            tables().filter(|(_, it)| it.is_loaded).filter_map(|(at, it)| Some((place(it)?, at))).collect();
        let read = tables().filter(|(_, it)| it.is_read && !it.is_loaded);
        read.filter_map(|(at, it)| Some((at, *loaded.get(&place(it)?)?))).collect()
    }
}

fn code_of(model: &Row) -> &str {
    model.any(&["CodMod", "ModName"])
}
