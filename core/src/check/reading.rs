//! The settings that say how a datastore's source is read.

use crate::diagnostic::{Diagnostic, Place};
use crate::fix::Control;
use crate::project::{Csv, Datastore, Filling, Location, Unpivot, find, same_name};

pub fn check(datastore: &Datastore, location: Option<&Location>, place: &Place) -> Vec<Diagnostic> {
    let mut found = csv(&datastore.csv, &place.at("csv"));
    found.extend(datastore.excel.area().err().map(|fault| place.at("excel").at("range").error(fault)));
    if let Some(name) = &datastore.file_name {
        let place = place.at("file_name");
        found.extend(match find(&datastore.columns, name) {
            _ if !matches!(location, None | Some(Location::Files(_))) => Some(place.error("only a file has a name")),
            Some((_, column)) if column.data_type.is_text() => None,
            _ => Some(place.error(format!("`{name}` must be one of the columns, of type VARCHAR"))),
        });
        if datastore.columns.len() == 1 {
            found.push(place.error("the file's name can't be the only column"));
        }
    }
    if let Some(it) = &datastore.unpivot {
        found.extend(unpivot(datastore, it, &place.at("unpivot")));
        if !matches!(location, None | Some(Location::Files(_))) {
            found.push(place.at("unpivot").error("`unpivot` is for files"));
        }
    }
    found.extend(columns(datastore, location, &place.at("columns")));
    let named = [Control::Unpivot, Control::KeptColumns, Control::Width, Control::Optional, Control::NullIf];
    found.into_iter().map(|found| found.naming(&named)).collect()
}

fn columns(datastore: &Datastore, location: Option<&Location>, place: &Place) -> Vec<Diagnostic> {
    let is_file = matches!(location, None | Some(Location::Files(_)));
    let is_fixed = datastore.columns.values().any(|column| column.width.is_some());
    let mut found = Vec::new();
    for (name, column) in &datastore.columns {
        let (place, is_own) = (place.at(name), datastore.filling(name) == Filling::Own);
        let keys =
            [("optional", column.optional), ("width", column.width.is_some()), ("null_if", !column.null_if.is_empty())];
        if !is_file {
            let set = keys.into_iter().filter(|(_, is_set)| *is_set);
            found.extend(set.map(|(key, _)| place.at(key).error(format!("`{key}` is for files"))));
            continue;
        }
        found.extend(match column.width {
            Some(0) => Some(place.at("width").error("a width is at least 1")),
            Some(_) if datastore.unpivot.is_some() => Some(place.at("width").error("`unpivot` takes no fixed widths")),
            Some(_) if !is_own => Some(place.at("width").error(format!("`{name}` is not read from the lines"))),
            None if is_fixed && is_own => {
                Some(place.error(format!("`{name}` needs a `width`, as the others have one")))
            }
            _ => None,
        });
    }
    found
}

fn unpivot(datastore: &Datastore, Unpivot { keep, name, value }: &Unpivot, place: &Place) -> Vec<Diagnostic> {
    let named: Vec<&String> = datastore.file_name.iter().chain(keep).chain([name, value]).collect();
    let mut found = Vec::new();
    for (index, name) in named.iter().enumerate().skip(datastore.file_name.iter().len()) {
        if find(&datastore.columns, name).is_none() {
            found.push(
                place.error(format!("`{name}` is not among the columns")).suggest(name, datastore.columns.keys()),
            );
        } else if named[..index].iter().any(|earlier| same_name(earlier, name)) {
            found.push(place.error(format!("`{name}` is named twice")));
        }
    }
    for column in datastore.columns.keys().filter(|column| datastore.filling(column) == Filling::Own) {
        if !keep.iter().any(|kept| same_name(kept, column)) {
            let error = place.error(format!("`{column}` is not in the result of `unpivot`"));
            found.push(error.hint("add it to `keep`, or take it out of the columns"));
        }
    }
    if datastore.csv.header == Some(false) {
        found.push(place.error("`unpivot` takes its names from the header, so there must be one"));
    }
    found
}

fn csv(csv: &Csv, place: &Place) -> Vec<Diagnostic> {
    let is_date_format = |format: &String| {
        format.contains(['Y', 'y']) && ["%m", "%-m", "%b", "%B", "%j", "%-j"].iter().any(|it| format.contains(it))
    };
    let faults = [
        (
            "delimiter",
            csv.delimiter.as_ref().is_some_and(|d| d.is_empty() || d.contains(['"', '\n', '\r'])),
            "a delimiter can't be empty, or hold a quote or line break",
        ),
        (
            "footer",
            csv.footer.iter().any(|mark| mark.trim_matches(['*', ' ']).is_empty()),
            "this would mark any row: give the text that a total or note starts with",
        ),
        ("decimal", csv.decimal.is_some_and(|mark| !".,".contains(mark)), "the decimal mark is \".\" or \",\""),
        (
            "date_format",
            !csv.date_format.iter().all(is_date_format),
            "a date format has a year, a month and usually a day, as in \"%d.%m.%Y\"",
        ),
    ];
    faults.into_iter().filter(|(_, is_wrong, _)| *is_wrong).map(|(key, _, fault)| place.at(key).error(fault)).collect()
}
