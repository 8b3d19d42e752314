//! The record of erasures, in the state folder, so that it outlasts an undo, a restore and the warehouse's file itself.
//! Each subject has a file that only its owner can read.

use std::collections::BTreeSet;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use starwright_core::flow::erasure::Subject;
use starwright_core::warehouse::duckdb::erase::members::{Applies, Member};

use super::file::Warehouse;
use crate::error::{Context, Result};
use crate::files::temporary_beside;

#[derive(Clone, Serialize, Deserialize)]
pub struct Erased {
    pub subject: Subject,
    /// The key of the hashes.
    pub secret: String,
    pub members: Vec<Member>,
}

impl Warehouse {
    pub fn erasures_folder(&self) -> PathBuf {
        self.state_folder().join("erasures")
    }

    /// In the order of their ids.
    pub fn erasures(&self) -> Result<Vec<Erased>> {
        let folder = self.erasures_folder();
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.at(folder.display())?,
        };
        let mut all: Vec<Erased> = Vec::new();
        for entry in entries {
            let path = entry.at(folder.display())?.path();
            if path.extension().is_some_and(|it| it == "json") {
                all.push(serde_json::from_slice(&fs::read(&path).at(path.display())?).at(path.display())?);
            }
        }
        all.sort_by(|a, b| a.subject.id.cmp(&b.subject.id));
        Ok(all)
    }

    /// With only the members that loads keep out.
    pub fn erasures_for_loads(&self) -> Result<Vec<Erased>> {
        let mut all = self.erasures()?;
        all.iter_mut().for_each(|erased| erased.members.retain(|it| it.applies != Applies::ToStoredRows));
        Ok(all)
    }

    pub fn erased_ids(&self) -> Result<BTreeSet<String>> {
        Ok(self.erasures()?.into_iter().flat_map(|it| it.members).map(|member| member.id).collect())
    }

    /// The file appears whole or not at all.
    pub fn save_erasures(&self, erased: &Erased) -> Result<()> {
        let path = self.erasures_folder().join(format!("{}.json", erased.subject.id));
        let save = || -> std::io::Result<()> {
            let mut file = temporary_beside(&path)?;
            if !path.exists() {
                file.as_file().set_permissions(fs::Permissions::from_mode(0o600))?;
            }
            file.write_all(&serde_json::to_vec_pretty(erased)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            fs::File::open(self.erasures_folder())?.sync_all()
        };
        save().at(path.display())
    }

    /// For a copy of the warehouse, which must keep the same members out.
    pub fn pass_erasures_to(&self, copy: &Self) -> Result<()> {
        self.erasures()?.iter().try_for_each(|erased| copy.save_erasures(erased))
    }
}
