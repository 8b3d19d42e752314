//! A parameter file: a CSV of `name,value`, in which a value may stand in single quotes.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use starwright_core::project::{Settings, find, fold};
use starwright_core::words::did_you_mean;

use crate::error::{Context, Error, Result};

const MAX_BYTES: u64 = 1 << 20;

/// Gives each value by its variable's name in lower case.
pub fn read_parameters(path: &Path, settings: &Settings) -> Result<BTreeMap<String, String>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).at(&name)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge(format!("{name}: a parameter file can't be larger than 1 MB")));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Error::Failed(format!("{name}: it isn't UTF-8: save it as that")));
    }
    // A name holds none of these, so the first that occurs follows one.
    let delimiter = text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let mut values = BTreeMap::new();
    for record in reader.into_records() {
        let record = record.at(&name)?;
        let before = &text.as_bytes()[..record.position().map_or(0, |position| position.byte() as usize)];
        let blank = text.as_bytes()[before.len()..].iter().take_while(|byte| b"\r\n".contains(byte));
        let line = 1 + before.iter().chain(blank).filter(|byte| **byte == b'\n').count();
        let fault = |cause: String| Error::Failed(format!("{name}:{line}: {cause}"));
        let mut fields: Vec<&str> = record.iter().collect();
        while fields.len() > 2 && fields.pop_if(|last| last.trim().is_empty()).is_some() {}
        let (variable, rest) = fields.split_first().map_or(("", &[][..]), |(first, rest)| (first.trim(), rest));
        let value = rest.join(&char::from(delimiter).to_string());
        let is_header =
            values.is_empty() && variable.eq_ignore_ascii_case("name") && value.trim().eq_ignore_ascii_case("value");
        if is_header || (variable.is_empty() && value.trim().is_empty()) {
            continue;
        }
        if find(&settings.variables, variable).is_none() {
            let near = did_you_mean(variable, settings.variables.keys());
            return Err(fault(format!("there is no variable `{variable}`{near}")));
        }
        let value = match value.trim().strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
            Some(quoted) => quoted.replace("''", "'"),
            None if rest.len() == 1 => value.trim().to_owned(),
            None => return Err(fault("write a name and one value, in quotes if it holds the separator".to_owned())),
        };
        if values.insert(fold(variable), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(fault(format!("`{variable}` was given another value above")));
        }
    }
    Ok(values)
}
