//! `lineage`.

use starwright_core::design::lineage::Lineage;
use starwright_core::project::{Object, Project};
use starwright_core::words::nearest;

use super::Outcome;
use super::output::{harmless, print, say};
use crate::error::Error;

pub fn lineage(project: &Project, name: &str) -> Outcome {
    for object in project.faults.keys().filter(|it| matches!(it, Object::Interface(_) | Object::Datastore(_))) {
        say(&format!("warning: {} has errors, so columns may be missing here", object.file()));
    }
    let column = Lineage::find(project, name).ok_or_else(|| {
        let hint = match nearest(name, Lineage::names(project)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "write it as MODEL.DATASTORE.COLUMN".to_owned(),
        };
        Error::Usage(format!("there is no column `{name}`: {hint}"))
    })?;
    let (lineage, mut report) = (Lineage::new(project), String::new());
    for (way, ends) in ["comes from", "goes to"].into_iter().zip(lineage.all_ends(&column.source, &column.name)) {
        report += &format!("{column} {way}{}\n", if ends.is_empty() { " no other column" } else { ":" });
        report.extend(ends.iter().map(|end| format!("  {end}\n")));
    }
    print(&harmless(&report)).map(|()| true)
}
