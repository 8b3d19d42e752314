//! The AWS configuration: its two files, and the variables that go before them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::variable;
use crate::error::{Context, Error, Result};

const DEFAULT: &str = "default";
const USUAL_REGION: &str = "us-east-1";

type Section = HashMap<String, String>;

/// Has no `Debug`, so it can't be printed by accident.
pub(super) struct Profile {
    pub name: String,
    /// Whether the project names it. It then comes before the variables.
    pub is_named: bool,
    settings: Section,
    /// The section that its `services` names.
    services: Section,
}

impl Profile {
    /// Without a name, the one that AWS_PROFILE names, or the default.
    pub fn find(named: &str) -> Result<Self> {
        let is_named = !named.is_empty();
        let wanted = if is_named { Some(named.to_owned()) } else { variable("AWS_PROFILE") };
        let name = wanted.clone().unwrap_or(DEFAULT.to_owned());
        let mut config = read("AWS_CONFIG_FILE", "config")?;
        let parts = [
            config.remove(DEFAULT).filter(|_| name == DEFAULT),
            config.remove(&format!("profile {name}")),
            read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?.remove(&name),
        ];
        // A project's own name for it isn't repeated, since a key may have been put there by mistake.
        if wanted.is_some() && parts.iter().all(Option::is_none) {
            let which = if is_named { "that the project names" } else { "that AWS_PROFILE names" };
            return Err(Error::Failed(format!("the AWS configuration lacks the profile {which}")));
        }
        let settings: Section = parts.into_iter().flatten().flatten().collect();
        let services = settings.get("services").and_then(|name| config.remove(&format!("services {name}")));
        Ok(Self { name, is_named, settings, services: services.unwrap_or_default() })
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.settings.get(key).filter(|value| !value.is_empty()).cloned()
    }

    fn choose(&self, own: Option<String>, variables: &[&str]) -> Option<String> {
        let set = variables.iter().find_map(|name| variable(name));
        if self.is_named { own.or(set) } else { set.or(own) }
    }

    pub fn region(&self) -> Result<String> {
        let region = self.choose(self.get("region"), &["AWS_REGION", "AWS_DEFAULT_REGION"]);
        let region = Some(region.unwrap_or(USUAL_REGION.to_owned())).filter(|region| is_region(region));
        region.ok_or_else(|| Error::Failed(format!("the AWS region must be a name such as {USUAL_REGION}")))
    }

    /// `None` for AWS's own.
    pub fn endpoint(&self, service: &str) -> Option<String> {
        let own = self.services.get(&format!("{service}.endpoint_url")).cloned().or_else(|| self.get("endpoint_url"));
        self.choose(own, &[&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()), "AWS_ENDPOINT_URL"])
    }

    /// A file of certificates to trust besides the system's.
    pub fn certificates(&self) -> Option<PathBuf> {
        self.choose(self.get("ca_bundle"), &["AWS_CA_BUNDLE"]).map(PathBuf::from)
    }
}

/// It becomes part of a host's name.
pub(super) fn is_region(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

pub(super) fn aws_host(service: &str, region: &str) -> String {
    format!("{service}.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" })
}

fn read(place: &str, usual_name: &str) -> Result<HashMap<String, Section>> {
    let usual = || Some(std::env::home_dir()?.join(".aws").join(usual_name));
    let Some(path) = variable(place).map(PathBuf::from).or_else(usual) else { return Ok(HashMap::new()) };
    match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(HashMap::new()),
        text => sections(&text.at(path.display())?).map_err(|line| {
            Error::Failed(format!("{}:{line}: this line is neither a [section] nor a setting", path.display()))
        }),
    }
}

/// AWS's dialect of INI, in which lines that are indented under `s3 =` are `s3.NAME`. An error is a line's number.
fn sections(text: &str) -> Result<HashMap<String, Section>, usize> {
    let (mut all, mut section, mut outer) = (HashMap::<_, Section>::new(), String::new(), None);
    for (index, whole) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, outer) = (title.replace('"', "").split_whitespace().collect::<Vec<_>>().join(" "), None);
            all.entry(section.clone()).or_default();
            continue;
        }
        let (key, value) = line.split_once('=').ok_or(index + 1)?;
        let (mut key, value) = (key.trim().to_lowercase(), value.trim());
        match &outer {
            Some((name, own_indent)) if indent > *own_indent => key = format!("{name}.{key}"),
            _ => outer = value.is_empty().then(|| (key.clone(), indent)),
        }
        all.entry(section.clone()).or_default().insert(key, value.to_owned());
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_nest_by_their_indent() {
        let text =
            "# note\r\n[profile  a] ; note\r\n  Region = x\r\n  s3 =\r\n    region = y\r\n  key = a=b\r\n[b]\r\n";
        let all = sections(text).unwrap();
        assert_eq!(["region", "s3.region", "key"].map(|key| &all["profile a"][key]), ["x", "y", "a=b"]);
        assert!(all["b"].is_empty());
        assert_eq!(sections("[a]\n\nsecret\n").err(), Some(3));
    }
}
