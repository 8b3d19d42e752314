//! What tells that files are as they were.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::folder::DataFile;
use crate::error::{Context, Error, Result};
use crate::s3::{self, Object, Stop};

/// Files that have no more than this together are known by their bytes.
const SMALL: u64 = 4 << 20;

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Changes when a file does.
#[derive(Clone, PartialEq)]
struct Stamp {
    length: u64,
    modified: SystemTime,
    /// Tells a file that was put in its place.
    created: Option<SystemTime>,
}

impl Stamp {
    /// An object has none: its store is asked.
    fn of(file: &DataFile) -> Option<Self> {
        let found = file.object.is_none().then(|| fs::metadata(&file.path))?.ok()?;
        Some(Self { length: found.len(), modified: found.modified().ok()?, created: found.created().ok() })
    }
}

/// Tells a file from one that was written in its place, but not from a copy that kept its time. `None` if there is none.
pub fn size_and_time(path: &Path) -> Option<String> {
    let found = fs::metadata(path).ok()?;
    Some(format!("{} {:?}", found.len(), found.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?))
}

/// Files as they were before they were read.
#[derive(Clone, Default)]
pub struct Watch(Vec<(DataFile, Option<Stamp>)>);

impl Watch {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a DataFile>) -> Self {
        Self(files.into_iter().map(|file| (file.clone(), Stamp::of(file))).collect())
    }

    pub fn among<'a>(mut self, files: impl IntoIterator<Item = &'a DataFile>) -> Self {
        let paths: HashSet<&String> = files.into_iter().map(|file| &file.path).collect();
        self.0.retain(|(file, _)| paths.contains(&file.path));
        self
    }

    /// What was read of a file that has changed may be any part of it.
    pub fn check(&self, stop: Stop) -> Result<()> {
        let objects: Vec<&Object> = self.0.iter().filter_map(|(file, _)| file.object.as_deref()).collect();
        if let Some(object) = s3::first_replaced(&objects, stop)? {
            return Err(object.replaced());
        }
        self.0.iter().find(|(file, before)| Stamp::of(file) != *before).map_or(Ok(()), |(file, _)| {
            Err(Error::Failed(format!("{} changed while it was read: load it once it is complete", file.name)))
        })
    }
}

/// A file's bytes, in short.
pub struct Contents {
    pub bytes: u64,
    pub digest: String,
    /// The digest of its first bytes, if a line ends with them.
    pub start: Option<String>,
}

/// `first` is how many bytes that start has.
pub fn contents(file: &DataFile, first: u64) -> Result<Contents> {
    let source = file.open()?;
    let read = || -> io::Result<Contents> {
        let (mut reader, mut hash) = (BufReader::with_capacity(1 << 20, source), Sha256::new());
        let mut feed = |hash: &mut Sha256, limit: u64| -> io::Result<(u64, [Option<u8>; 2])> {
            let (mut part, mut count, mut ends) = (reader.by_ref().take(limit), 0, [None; 2]);
            while let bytes @ [start, .., end] | bytes @ [start @ end] = part.fill_buf()? {
                hash.update(bytes);
                ends = [ends[0].or(Some(*start)), Some(*end)];
                let length = bytes.len();
                part.consume(length);
                count += length as u64;
            }
            Ok((count, ends))
        };
        let (head, [_, last]) = feed(&mut hash, first)?;
        let start = hex::encode(hash.clone().finalize());
        let (rest, [next, _]) = feed(&mut hash, u64::MAX)?;
        let ends_line = [last, next].iter().any(|byte| matches!(byte, Some(b'\n' | b'\r')));
        Ok(Contents { bytes: head + rest, digest: hex::encode(hash.finalize()), start: ends_line.then_some(start) })
    };
    read().at(&file.name)
}

/// The same only while the file is untouched. `None` if that can't be told.
pub fn stamp_of(file: &DataFile) -> Option<String> {
    match &file.object {
        Some(object) => Some(object.version()),
        None => stamp(&fs::metadata(&file.path).ok()?),
    }
}

/// The same only for the same names and bytes. `None` if that can't be told.
pub fn mark(files: &[DataFile]) -> Option<String> {
    if files.iter().any(|file| file.object.is_some()) {
        return files.iter().map(|file| Some(format!("{:?} {};", file.name, stamp_of(file)?))).collect();
    }
    let found: Vec<Metadata> = files.iter().map(|file| fs::metadata(&file.path).ok()).collect::<Option<_>>()?;
    let is_small = found.iter().map(Metadata::len).sum::<u64>() <= SMALL;
    let one = |(file, found): (&DataFile, &Metadata)| {
        let mark = if is_small { digest(fs::read(&file.path).ok()?) } else { stamp(found)? };
        Some(format!("{:?} {mark};", file.name))
    };
    files.iter().zip(&found).map(one).collect()
}

/// The system sets a file's change time at each write, and no program can set it back. A write within the same tick of
/// its clock wouldn't show, so a file that was only just written has no stamp.
#[cfg(unix)]
fn stamp(file: &Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    use std::time::{Duration, UNIX_EPOCH};

    let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
    let stamp = format!("{} {} {} {changed:?} {:?}", file.dev(), file.ino(), file.len(), file.modified().ok()?);
    (UNIX_EPOCH + changed + tick).elapsed().ok().map(|_| stamp)
}

#[cfg(not(unix))]
fn stamp(_: &Metadata) -> Option<String> {
    None
}
