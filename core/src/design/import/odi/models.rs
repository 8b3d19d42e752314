//! Where each of ODI's datastores goes, and the contexts.
//!
//! A target is always in the warehouse, and what nothing loads stays where it is. So one of ODI's models may become two.

use std::collections::{HashMap, HashSet};

use super::catalogue::{self, Catalogue};
use super::export::{Export, Row};
use super::report::Entry;
use super::secrets;
use super::stamp::{Stamped, safe_name};
use crate::project::{
    Database, DatastoreRef, Location, Model, Object, Project, System, find, fold, is_reserved_schema, same_name,
    unique_name,
};

const SOURCE: &str = "_source";
const WAREHOUSE: &str = "_dw";
/// ODI reads these with drivers of its own.
const UNREADABLE: [&str; 7] = ["XML", "JMS", "COMPLEX", "ESSBASE", "HYPERION", "LDAP", "SAP"];

pub fn is_in_warehouse(project: &Project, model: &str) -> bool {
    project.models.get(model).is_some_and(|it| matches!(it.location, Location::Schema(_)))
}

/// By a logical schema's name and a context's code.
struct Topology<'a> {
    schemas: HashMap<(&'a str, &'a str), &'a Row>,
    default: &'a str,
}

impl<'a> Topology<'a> {
    fn new(export: &'a Export) -> Self {
        let tie = |row: &'a Row| {
            let logical = export.name(row, "ILschema", "SnpLschema", "LschemaName")?;
            let context = export.name(row, "IContext", "SnpContext", "ContextCode")?;
            Some(((logical, context), export.linked(row, "IPschema", "SnpPschema", "IPschema")?))
        };
        let default =
            export.all("SnpContext").iter().min_by_key(|it| !it.is("DefCont")).map(|it| it.get("ContextCode"));
        Self {
            schemas: export.all("SnpPschemaCont").iter().filter_map(tie).collect(),
            default: default.unwrap_or("Global"),
        }
    }

    /// Of a source. `context` is `None` for the default one.
    fn location(&self, model: &catalogue::Model, name: &str, context: Option<&str>) -> Location {
        let physical = self.schemas.get(&(model.logical_schema.as_str(), context.unwrap_or(self.default)));
        let schema = physical.map(|it| it.get("SchemaName").trim());
        let schema = schema.filter(|it| {
            !it.is_empty() && !it.contains(['<', '#']) && !it.contains("://") && !secrets::is_connection(it)
        });
        let name = context.map_or(name.to_owned(), |context| format!("{name}_{}", safe_name(context)));
        let system = match model.technology.as_str() {
            "FILE" => return Location::Files(schema.map_or(format!("data/{name}"), str::to_owned)),
            "POSTGRESQL" | "POSTGRES" => System::Postgres,
            "MYSQL" => System::Mysql,
            _ => System::Odbc,
        };
        Location::Database(Database { schema: schema.unwrap_or_default().to_owned(), ..Database::usual(system, &name) })
    }
}

/// What one of ODI's models is here.
struct Homes {
    name: String,
    has_targets: bool,
    /// The project's models that it has or could have become.
    known: Vec<String>,
    /// Those that its datastores go to.
    used: Vec<String>,
    entry: Entry,
}

pub struct Place {
    pub reference: DatastoreRef,
    /// The project's datastore for the same table in another model, which has its columns.
    pub former: Option<DatastoreRef>,
}

/// The project's datastores, by what an import knows of them.
#[derive(Default)]
struct Known {
    by_origin: HashMap<String, Vec<DatastoreRef>>,
    /// Those without a stamp, by their model, and their name or resource in lower case.
    by_name: HashMap<(String, String), DatastoreRef>,
    loaded: HashSet<DatastoreRef>,
    /// Each `model.datastore`, in lower case.
    taken: HashSet<String>,
}

impl Known {
    fn new(project: &Project) -> Self {
        let mut known = Self {
            loaded: project.interfaces.values().filter_map(|it| it.target.clone()).collect(),
            ..Self::default()
        };
        for (reference, datastore) in &project.datastores {
            known.taken.insert(fold(&reference.to_string()));
            match datastore.origin() {
                Some(origin) => known.by_origin.entry(fold(origin)).or_default().push(reference.clone()),
                None => known.by_name.extend(
                    [&reference.name, datastore.resource(reference)]
                        .map(|it| ((reference.model.clone(), fold(it)), reference.clone())),
                ),
            }
        }
        known
    }

    fn candidates(&self, origin: &str, table: &catalogue::Table, homes: &Homes) -> Vec<DatastoreRef> {
        let names = [safe_name(&table.name), table.resource().to_owned()];
        let named = homes
            .known
            .iter()
            .filter_map(|model| names.iter().find_map(|it| self.by_name.get(&(model.clone(), fold(it)))));
        self.by_origin.get(&fold(origin)).into_iter().flatten().chain(named).cloned().collect()
    }
}

/// Gives each table of the catalogue its place, and adds the models and contexts that this takes.
pub fn place(export: &Export, catalogue: &Catalogue, project: &mut Project, entries: &mut Vec<Entry>) -> Vec<Place> {
    let (topology, mut known, mut all) = (Topology::new(export), Known::new(project), homes(catalogue, project));
    let mut places = Vec::new();
    for (at, table) in catalogue.tables.iter().enumerate() {
        let (model, homes) = (&catalogue.models[table.model], &mut all[table.model]);
        let mut candidates = known.candidates(&catalogue.origin(at), table, homes);
        candidates
            .sort_by_key(|it| (!known.loaded.contains(it), is_in_warehouse(project, &it.model) != table.is_loaded));
        let former = candidates.into_iter().next();
        // One that an earlier import put into the warehouse, and that nothing loads, has no rows there.
        let is_stranded = |it: &DatastoreRef| {
            table.is_read
                && !known.loaded.contains(it)
                && project.datastores.get(it).is_some_and(|it| it.is_untouched())
        };
        let suits = |it: &&DatastoreRef| match is_in_warehouse(project, &it.model) {
            true => table.is_loaded || !is_stranded(it),
            false => !table.is_loaded,
        };
        let reference = former.as_ref().filter(suits).cloned().unwrap_or_else(|| {
            let is_target = table.is_loaded || (homes.has_targets && !table.is_read && model.technology != "FILE");
            let home = home(project, &topology, model, homes, is_target);
            let name =
                unique_name(&safe_name(&table.name), |name| known.taken.contains(&fold(&format!("{home}.{name}"))));
            DatastoreRef::new(home, name)
        });
        known.taken.insert(fold(&reference.to_string()));
        if !homes.used.contains(&reference.model) {
            homes.used.push(reference.model.clone());
        }
        places.push(Place { reference, former });
    }
    for (model, homes) in catalogue.models.iter().zip(&mut all) {
        if homes.used.is_empty() {
            let home = home(project, &topology, model, homes, false);
            homes.used.push(home);
        }
        describe(project, model, homes);
    }
    contexts(export, &topology, project, (catalogue, &all), entries);
    entries.extend(all.into_iter().map(|it| it.entry));
    places
}

fn homes(catalogue: &Catalogue, project: &Project) -> Vec<Homes> {
    let with_targets: HashSet<usize> = catalogue.tables.iter().filter(|it| it.is_loaded).map(|it| it.model).collect();
    let mut taken = HashSet::new();
    let of = |(at, model): (usize, &catalogue::Model)| {
        let name = unique_name(&safe_name(&model.name), |name| taken.contains(&fold(name)));
        taken.insert(fold(&name));
        let stems = [name.as_str(), &model.code].map(|stem| ["", SOURCE, WAREHOUSE].map(|end| format!("{stem}{end}")));
        let known = stems.iter().flatten().filter_map(|wanted| project.models.keys().find(|it| same_name(it, wanted)));
        let mut entry = Entry::new("model", &model.name);
        entry.renamed(&model.name, &name);
        Homes {
            has_targets: with_targets.contains(&at),
            known: known.cloned().collect(),
            used: Vec::new(),
            name,
            entry,
        }
    };
    catalogue.models.iter().enumerate().map(of).collect()
}

/// The model for its targets or for its sources, which is added if the project lacks it.
fn home(
    project: &mut Project,
    topology: &Topology,
    model: &catalogue::Model,
    homes: &mut Homes,
    is_target: bool,
) -> String {
    let suits = |name: &&String| match project.models.get(*name).map(|it| &it.location) {
        Some(Location::Schema(_)) => is_target,
        Some(Location::Files(_) | Location::Database(_)) => !is_target,
        Some(Location::Calendar(_)) | None => false,
    };
    if let Some(name) = homes.used.iter().chain(&homes.known).find(suits) {
        return name.clone();
    }
    let is_taken = |name: &str| is_reserved_schema(name) || project.models.keys().any(|it| same_name(it, name));
    let is_main = is_target == (homes.has_targets && model.technology != "FILE");
    let suffix = match is_target {
        _ if is_main && !is_taken(&homes.name) => "",
        true => WAREHOUSE,
        false => SOURCE,
    };
    let name = unique_name(&format!("{}{suffix}", homes.name), is_taken);
    let location = if is_target { Location::Schema(name.clone()) } else { topology.location(model, &name, None) };
    project.models.insert(name.clone(), Model::new(location));
    name
}

fn describe(project: &Project, model: &catalogue::Model, Homes { used, entry, .. }: &mut Homes) {
    if model.row.is_none() {
        entry.assume("The export lacks it, so it has the datastores that the mappings name.");
    }
    for (name, own) in used.iter().filter_map(|name| project.models.get_key_value(name)) {
        entry.became(&Object::Model(name.clone()));
        match &own.location {
            Location::Schema(_) if used.len() > 1 => {
                entry.assume(format!("What the mappings load is in the warehouse, as `{name}`."))
            }
            Location::Files(folder) => entry.assume(format!("`{name}` reads the files in {folder}.")),
            Location::Database(Database { system, address, .. }) if !system.is_file() => entry.assume(format!(
                "`{name}` is read through {}. No connection is copied: put it into the environment variable {address}.",
                system.title()
            )),
            _ => {}
        }
    }
    if UNREADABLE.iter().any(|it| model.technology.contains(it)) {
        entry.assume(format!(
            "{} can't be read here, so its data must come as files or from a database.",
            model.technology
        ));
    }
}

fn contexts(
    export: &Export,
    topology: &Topology,
    project: &mut Project,
    (catalogue, all): (&Catalogue, &[Homes]),
    entries: &mut Vec<Entry>,
) {
    for (code, _) in export.latest("SnpContext", "ContextCode") {
        let mut entry = Entry::new("context", &code);
        if code == topology.default {
            entry.assume("It is the default one, so the project itself has its schemas.");
        } else {
            let name =
                find(&project.settings.contexts, &safe_name(&code)).map_or(safe_name(&code), |(name, _)| name.clone());
            entry.renamed(&code, &name);
            entry.became(&Object::Settings);
            let homes =
                catalogue.models.iter().zip(all).flat_map(|(model, it)| it.used.iter().map(move |home| (model, home)));
            let sources: Vec<_> = homes.filter(|(_, home)| !is_in_warehouse(project, home)).collect();
            let context = project.settings.contexts.entry(name).or_default();
            for (model, home) in sources {
                context
                    .models
                    .entry(home.clone())
                    .or_insert_with(|| Model::new(topology.location(model, home, Some(&code))));
            }
            entry.assume("It has a warehouse of its own, and its own environment variable or folder for each source.");
        }
        entries.push(entry);
    }
}
