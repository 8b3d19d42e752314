//! The fragment: `v1.`, then JSON, deflated with a checksum, in URL-safe base64.

use std::collections::BTreeMap;

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use serde::{Deserialize, Serialize};

use super::SharedInterface;
use crate::api::{BadCells, Rows, Sample};
use crate::format;
use crate::project::{DatastoreRef, Files, Object, Project};

const VERSION: u64 = 1;
pub const MAX_UNPACKED_BYTES: usize = 8_000_000;
/// Browsers refuse addresses that are much longer.
pub const MAX_LINK_BYTES: usize = 1_000_000;

/// Lenient about the last character, so that a link cut anywhere is seen to be cut off and not damaged.
const BASE64: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));

const CUT_OFF: &str = "this link is cut off: ask for it again, and copy all of it";
const DAMAGED: &str = "this link is damaged: ask for it again";
const NEWER: &str = "this link was made by a newer Starwright: open it with one";

/// Objects travel as the text of their files, so an old link is read as an old project is.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    interface: String,
    files: Files,
    samples: BTreeMap<DatastoreRef, Rows>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    bad_cells: BTreeMap<DatastoreRef, BadCells>,
}

impl SharedInterface {
    /// What follows the `#`.
    pub fn encode(&self) -> Result<String, String> {
        let samples = self.samples.iter().filter_map(|s| Some((s.datastore.clone(), s.rows.clone().ok()?))).collect();
        let flawed = self.samples.iter().filter(|it| !it.bad_cells.is_empty());
        let bad_cells = flawed.map(|it| (it.datastore.clone(), it.bad_cells.clone())).collect();
        let contents = Contents {
            interface: self.interface.clone(),
            files: Files::clone(&self.project.files),
            samples,
            bad_cells,
        };
        let json = serde_json::to_vec(&contents).map_err(|error| error.to_string())?;
        let remedy = if self.samples.is_empty() { "send its files" } else { "leave the sample rows out" };
        let fragment = (json.len() <= MAX_UNPACKED_BYTES)
            .then(|| format!("v{VERSION}.{}", BASE64.encode(compress_to_vec_zlib(&json, 6))));
        let fragment = fragment.filter(|fragment| fragment.len() <= MAX_LINK_BYTES);
        fragment.ok_or_else(|| format!("this interface is too large for a link, {}: {remedy}", limits()))
    }

    /// The fragment for an interface, with `samples` cut down until it fits.
    pub fn fitted(project: &Project, interface: &str, samples: &mut [Sample]) -> Result<String, String> {
        loop {
            let fragment = Self::of(project, interface, samples)?.encode();
            let longest = samples.iter().flat_map(|it| &it.rows).map(|it| it.rows.len()).max().unwrap_or(0);
            if fragment.is_ok() || longest <= 1 {
                return fragment;
            }
            samples.iter_mut().flat_map(|it| &mut it.rows).for_each(|it| it.rows.truncate(longest / 2));
        }
    }

    /// Takes the fragment with or without its `#`. Nothing in it is trusted.
    pub fn decode(fragment: &str) -> Result<Self, String> {
        let Contents { interface, files, samples, mut bad_cells } =
            serde_json::from_slice(&unpack(fragment)?).map_err(|_| DAMAGED)?;
        let unusable = |why: String| format!("this link can't be opened: {why}");
        files.keys().try_for_each(|path| Object::of_file(path).map(drop)).map_err(unusable)?;
        let project = format::read(files);
        if let Some(fault) = project.faults.values().flatten().next() {
            let Some(key) = fault.place.path.first().filter(|_| fault.place.file == Object::Settings.file()) else {
                return Err(format!("this link is damaged, or from a newer Starwright: {}", fault.message));
            };
            return Err(if key == "format" { NEWER } else { DAMAGED }.to_owned());
        }
        let sample = |(datastore, rows)| {
            let bad_cells = bad_cells.remove(&datastore).unwrap_or_default();
            Sample { datastore, rows: Ok(rows), warning: None, bad_cells }
        };
        // Sharing it anew drops the paths and stray objects that no honest link has.
        Self::of(&project, &interface, &samples.into_iter().map(sample).collect::<Vec<_>>()).map_err(unusable)
    }
}

fn limits() -> String {
    format!("which holds at most {} MB, and {} MB unpacked", MAX_LINK_BYTES / 1_000_000, MAX_UNPACKED_BYTES / 1_000_000)
}

fn unpack(fragment: &str) -> Result<Vec<u8>, String> {
    let fragment = fragment.trim().trim_start_matches('#');
    let Some((version, body)) = fragment.split_once('.') else {
        return Err(if format!("v{VERSION}").starts_with(fragment) { CUT_OFF } else { DAMAGED }.to_owned());
    };
    match version.strip_prefix('v').and_then(|number| number.parse::<u64>().ok()) {
        Some(VERSION) => {}
        Some(later) if later > VERSION => return Err(NEWER.to_owned()),
        _ => return Err(DAMAGED.to_owned()),
    }
    let oversized = || format!("this is too large for a link, {}", limits());
    if fragment.len() > MAX_LINK_BYTES {
        return Err(oversized());
    }
    let whole = &body.as_bytes()[..body.len() - usize::from(body.len() % 4 == 1)];
    let packed = BASE64.decode(whole).map_err(|_| DAMAGED)?;
    decompress_to_vec_zlib_with_limit(&packed, MAX_UNPACKED_BYTES).map_err(|error| match error.status {
        TINFLStatus::HasMoreOutput if error.output.len() >= MAX_UNPACKED_BYTES => oversized(),
        TINFLStatus::HasMoreOutput | TINFLStatus::FailedCannotMakeProgress | TINFLStatus::NeedsMoreInput => {
            CUT_OFF.to_owned()
        }
        _ => DAMAGED.to_owned(),
    })
}
