//! The objects under a prefix. Each is one version, which is copied to a local file when its bytes are first needed.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use starwright_core::project::S3Url;

use super::bucket::{Bucket, CONNECTIONS};
use super::copies::{Copies, Scratch, entries, make_private};
use super::transfer::Entry;
use super::wait::{Stop, stoppable};
use crate::error::{Context, Error, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// How much of an object's name is in its copy's.
const NAME_BYTES: usize = 180;
const ENDING_LETTERS: usize = 8;

/// What the objects of one listing share.
pub struct Listing {
    bucket: Bucket,
    url: S3Url,
    /// Where the copies of the prefix's objects are kept.
    folder: PathBuf,
    /// Else they are in the scratch folder, and go with the last of the objects.
    keeps_copies: bool,
    scratch: Scratch,
}

pub struct Object {
    listing: Arc<Listing>,
    entry: Entry,
    path: PathBuf,
    was_read: AtomicBool,
}

fn short_digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

fn escaped(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).flat_map(str::chars).take(NAME_BYTES).collect()
}

impl Listing {
    pub fn new(bucket: Bucket, url: S3Url, copies: &Copies, keeps_copies: bool) -> Result<Self> {
        let folder = copies.folder().join(short_digest(&format!("{} {}", bucket.identity(), url.key)));
        Ok(Self { bucket, url, folder, keeps_copies, scratch: copies.scratch()? })
    }

    /// Those whose name within the prefix starts so. Unless `is_deep`, only those with no `/` after that.
    pub fn objects(self, start: &str, is_deep: bool, stop: Stop) -> Result<Vec<Arc<Object>>> {
        let listing = Arc::new(self);
        let object = |entry: Entry| {
            let path = listing.place_of(&entry);
            Arc::new(Object { listing: listing.clone(), entry, path, was_read: AtomicBool::new(false) })
        };
        let entries = listing.entries(format!("{}{start}", listing.url.prefix()), is_deep, stop)?;
        // Consoles make such objects to show empty folders.
        let objects: Vec<_> = entries.into_iter().filter(|it| !it.key.ends_with('/')).map(object).collect();
        listing.delete_other_copies(start, is_deep, &objects);
        Ok(objects)
    }

    fn entries(&self, start: String, is_deep: bool, stop: Stop) -> Result<Vec<Entry>> {
        let bucket = self.bucket.clone();
        stoppable(stop, move |is_abandoned| bucket.list(&start, is_deep, is_abandoned)).at(&self.url)
    }

    fn name_of<'a>(&self, entry: &'a Entry) -> &'a str {
        entry.key.get(self.url.prefix().len()..).unwrap_or_default()
    }

    /// Each version has a file of its own, which never changes. Readers of workbooks go by its ending.
    fn place_of(&self, entry: &Entry) -> PathBuf {
        let (name, version) = (self.name_of(entry), short_digest(&format!("{} {}", entry.key, entry.version())));
        let ending = name.rsplit('.').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
        let folder = if self.keeps_copies { &self.folder } else { self.scratch.path() };
        folder.join(format!("{}.{version}.{}", escaped(name), String::from_iter(ending.take(ENDING_LETTERS))))
    }

    /// Those of objects that the listing would have had, and that have been replaced or deleted.
    fn delete_other_copies(&self, start: &str, is_deep: bool, objects: &[Arc<Object>]) {
        let (start, separator) = (escaped(start), escaped("/"));
        let current: HashSet<&Path> = objects.iter().map(|object| object.path()).collect();
        let is_covered = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.strip_prefix(&start).is_some_and(|rest| is_deep || !rest.contains(&separator))
        };
        let stale = entries(&self.folder).filter(|path| is_covered(path) && !current.contains(path.as_path()));
        stale.for_each(|path| drop(fs::remove_file(path)));
    }
}

impl Object {
    /// Within the prefix.
    pub fn name(&self) -> &str {
        self.listing.name_of(&self.entry)
    }

    pub fn size(&self) -> u64 {
        self.entry.size
    }

    /// Differs once the object has other bytes.
    pub fn version(&self) -> String {
        self.entry.version()
    }

    /// In seconds since 1970, by the store's clock. For an upload in parts it is when that began.
    pub fn modified(&self) -> i64 {
        self.entry.modified
    }

    /// Where its copy is, or will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its bytes have been needed since it was listed.
    pub fn was_read(&self) -> bool {
        self.was_read.load(Relaxed)
    }

    pub fn replaced(&self) -> Error {
        Error::Failed(format!("{self} was replaced or deleted while it was read: the next run reads it as it is then"))
    }

    /// Notes that the copy is in use. Gives whether there is one.
    fn use_copy(&self) -> bool {
        self.was_read.store(true, Relaxed);
        let copy = File::open(&self.path).ok().filter(|it| it.metadata().is_ok_and(|it| it.len() == self.size()));
        copy.map(|copy| copy.set_modified(SystemTime::now())).is_some()
    }

    /// Makes its copy, unless there is one.
    pub fn fetch(&self) -> Result<()> {
        if self.use_copy() { Ok(()) } else { self.copy(&AtomicBool::new(false)) }
    }

    fn copy(&self, is_abandoned: &AtomicBool) -> Result<()> {
        let Listing { bucket, folder, keeps_copies, scratch, .. } = &*self.listing;
        let mut file = tempfile::NamedTempFile::new_in(scratch.made()?).at(self)?;
        if !bucket.download(&self.entry, file.as_file_mut(), is_abandoned).at(self)? {
            return Err(self.replaced());
        }
        if *keeps_copies {
            // After a power cut, a file of the right name and size must have the right bytes.
            file.as_file().sync_data().and_then(|()| make_private(folder)).at(self)?;
        }
        file.persist(&self.path).map(drop).at(self)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.listing.url, self.name())
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} {}", self.version())
    }
}

/// Makes the copies that are missing, several at once.
pub fn fetch_all<'a>(objects: impl IntoIterator<Item = &'a Arc<Object>>, stop: Stop) -> Result<()> {
    let missing: Vec<Arc<Object>> = objects.into_iter().filter(|object| !object.use_copy()).cloned().collect();
    if missing.is_empty() {
        return Ok(());
    }
    stoppable(stop, move |is_abandoned| {
        let next = AtomicUsize::new(0);
        let work = || -> Result<()> {
            while let Some(object) = missing.get(next.fetch_add(1, Relaxed)) {
                object.copy(is_abandoned).inspect_err(|_| next.store(missing.len(), Relaxed))?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..CONNECTIONS.min(missing.len())).map(|_| scope.spawn(work)).collect();
            let failed = |_| Error::Failed("a fault in Starwright itself stopped a download".to_owned());
            workers.into_iter().try_for_each(|worker| worker.join().map_err(failed)?)
        })
    })
}

/// The first of these that the store no longer has as it was listed.
pub fn first_replaced<'a>(objects: &[&'a Object], stop: Stop) -> Result<Option<&'a Object>> {
    for group in objects.chunk_by(|one, next| Arc::ptr_eq(&one.listing, &next.listing)) {
        let keys = || group.iter().map(|object| object.entry.key.as_str());
        let start = keys().reduce(common_start).unwrap_or_default();
        let is_deep = keys().any(|key| key[start.len()..].contains('/'));
        let now = group[0].listing.entries(start.to_owned(), is_deep, stop)?;
        let versions: HashMap<&str, String> = now.iter().map(|it| (it.key.as_str(), it.version())).collect();
        if let Some(object) = group.iter().find(|it| versions.get(it.entry.key.as_str()) != Some(&it.version())) {
            return Ok(Some(object));
        }
    }
    Ok(None)
}

fn common_start<'a>(one: &'a str, other: &'a str) -> &'a str {
    &one[..one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum::<usize>()]
}
