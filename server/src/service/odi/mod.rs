//! Reads ODI's exports from files, folders and archives. Nothing is unpacked to the disk.

mod xml;

use std::fs::{self, File};
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use starwright_core::api::OdiFile;
use starwright_core::design::import::odi::Export;
use zip::ZipArchive;

use crate::error::{Context, Error, Result};

/// Of all the files together, unpacked.
const MAX_BYTES: u64 = 1 << 30;
const MAX_FILES: usize = 100_000;
/// An export's first element is within these.
const HEAD_BYTES: u64 = 1024;
const ZIP: &[u8] = b"PK";

#[derive(Default)]
struct Reader {
    export: Export,
    bytes: u64,
    files: usize,
}

fn ends_in(name: &str, ending: &str) -> bool {
    Path::new(name).extension().is_some_and(|it| it.eq_ignore_ascii_case(ending))
}

fn head(file: &mut impl Read) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

impl Reader {
    /// Refuses what would pass a limit.
    fn admit(&self, name: &str, bytes: u64, files: usize) -> Result<()> {
        if self.bytes.saturating_add(bytes) > MAX_BYTES {
            return Err(Error::TooLarge(format!("{name}: an import can't be over {} GB unpacked", MAX_BYTES >> 30)));
        }
        if self.files + files > MAX_FILES {
            return Err(Error::TooLarge(format!("{name}: an import can't have over 100,000 files")));
        }
        Ok(())
    }

    /// `is_named` if the user named this very file, so that it must be an export.
    fn path(&mut self, path: &Path, is_named: bool) -> Result<()> {
        let name = path.display().to_string();
        let metadata = if is_named { fs::metadata(path) } else { fs::symlink_metadata(path) }.at(&name)?;
        if metadata.is_dir() {
            let mut entries: Vec<PathBuf> =
                fs::read_dir(path).and_then(|all| all.map(|it| Ok(it?.path())).collect()).at(&name)?;
            entries.retain(|it| !it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
            entries.sort();
            entries.iter().try_for_each(|entry| self.path(entry, false))
        } else if path.is_file() {
            let file = File::open(path).at(&name)?;
            let size = file.metadata().at(&name)?.len();
            self.file(&name, file, size, is_named)
        } else if is_named {
            Err(Error::Usage(format!("{name} is neither a file nor a folder")))
        } else {
            Ok(())
        }
    }

    fn file(&mut self, name: &str, mut file: impl Read + Seek, size: u64, is_named: bool) -> Result<()> {
        let head = head(&mut file).at(name)?;
        if ends_in(name, "zip") || (is_named && head.starts_with(ZIP)) {
            self.admit(name, size, 0)?;
            return self.archive(name, file);
        }
        self.document(name, head, (file, size), is_named)
    }

    fn archive(&mut self, name: &str, file: impl Read + Seek) -> Result<()> {
        let damaged = |error| Error::Failed(format!("{name}: the archive is cut off or damaged: {error}"));
        let mut archive = ZipArchive::new(file).map_err(damaged)?;
        let sizes = (0..archive.len()).map(|at| archive.by_index_raw(at).map_or(0, |it| it.size()));
        self.admit(name, sizes.fold(0, u64::saturating_add), archive.len())?;
        for at in 0..archive.len() {
            let mut entry = archive.by_index(at).map_err(damaged)?;
            let inner = String::from_utf8_lossy(entry.name_raw()).replace(char::is_control, " ");
            let (name, size) = (format!("{name}/{inner}"), entry.size());
            if ends_in(&inner, "zip") {
                return Err(Error::Failed(format!(
                    "{name}: an archive within an archive isn't read: unpack the outer one"
                )));
            }
            if entry.is_file() && !inner.starts_with("__MACOSX/") {
                let head = head(&mut entry).at(&name)?;
                self.document(&name, head, (entry, size), false)?;
            }
        }
        Ok(())
    }

    /// `bytes` are its first ones.
    fn document(
        &mut self,
        name: &str,
        mut bytes: Vec<u8>,
        (rest, size): (impl Read, u64),
        is_named: bool,
    ) -> Result<()> {
        self.admit(name, 0, 1)?;
        self.files += 1;
        let text = String::from_utf8_lossy(&bytes);
        let looks_like_one = text.trim_start_matches('\u{feff}').starts_with('<') && text.contains(xml::ROOT);
        if !(is_named || ends_in(name, "xml") || looks_like_one) {
            return Ok(());
        }
        self.admit(name, size, 0)?;
        // An archive may understate a size.
        rest.take(size).read_to_end(&mut bytes).at(name)?;
        if bytes.len() as u64 > size {
            return Err(Error::Failed(format!("{name}: it holds more than its stated size")));
        }
        self.bytes += size;
        match xml::read(name, &bytes, &mut self.export)? {
            false if is_named => {
                return Err(Error::Failed(format!(
                    "{name}: this is no export of ODI's, which starts with <{}>",
                    xml::ROOT
                )));
            }
            false => self.export.others.push(name.to_owned()),
            true => {}
        }
        Ok(())
    }

    fn finish(self) -> Result<Export> {
        match self.export.files() {
            0 => Err(Error::NotFound("there is no export of ODI's among these files".to_owned())),
            _ => Ok(self.export),
        }
    }
}

pub fn odi_export_at(paths: &[PathBuf]) -> Result<Export> {
    let mut reader = Reader::default();
    paths.iter().try_for_each(|path| reader.path(path, true))?;
    reader.finish()
}

pub fn odi_export_in(files: &[OdiFile]) -> Result<Export> {
    let mut reader = Reader::default();
    for file in files {
        let bytes = file.bytes().map_err(Error::Usage)?;
        reader.file(&file.name, Cursor::new(&bytes), bytes.len() as u64, files.len() == 1)?;
    }
    reader.finish()
}
