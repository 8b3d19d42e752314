//! Listing, reading and writing objects.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rusty_s3::actions::{CompleteMultipartUploadResponse, CreateMultipartUpload, ListObjectsV2};
use ureq::Body;
use ureq::http::{Response, StatusCode};

use super::bucket::{Bucket, Fault, said};
use super::wait::{Stop, stoppable};
use crate::error::{Context, Error, Result};

const BUFFER_BYTES: usize = 256 << 10;
/// A larger file is sent in parts.
const PART_BYTES: u64 = 16 << 20;
const MAX_PARTS: u64 = 10_000;

/// An object as it was listed.
#[derive(Clone)]
pub(super) struct Entry {
    pub key: String,
    pub size: u64,
    etag: Option<String>,
    /// In seconds since 1970.
    pub modified: i64,
}

impl Entry {
    /// Differs once the object has other bytes.
    pub fn version(&self) -> String {
        format!("{} {}", self.size, self.etag.clone().unwrap_or_else(|| self.modified.to_string()))
    }
}

fn etag_of(reply: &Response<Body>) -> Option<&str> {
    reply.headers().get("etag")?.to_str().ok()
}

fn unquoted(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

fn is_wanted(is_abandoned: &AtomicBool) -> Result<(), Fault> {
    if is_abandoned.load(Ordering::Relaxed) { Err(Fault::Final("it was stopped".to_owned())) } else { Ok(()) }
}

impl Bucket {
    /// All whose key starts so. Unless `is_deep`, only those with no `/` after that.
    pub(super) fn list(&self, start: &str, is_deep: bool, is_abandoned: &AtomicBool) -> Result<Vec<Entry>> {
        let (mut all, mut token, mut tokens) = (Vec::new(), None::<String>, HashSet::new());
        loop {
            let page = self.persisting(|signer| {
                is_wanted(is_abandoned)?;
                let mut action = signer.bucket.list_objects_v2(signer.credentials());
                action.with_prefix(start);
                if !is_deep {
                    action.with_delimiter("/");
                }
                if let Some(token) = &token {
                    action.with_continuation_token(token.clone());
                }
                let text = self.send(&action, &[], None)?.body_mut().read_to_string()?;
                ListObjectsV2::parse_response(&text).map_err(|_| Fault::Final("its reply is no listing".to_owned()))
            })?;
            all.extend(page.contents.into_iter().filter(|it| it.key.starts_with(start)).map(|it| Entry {
                size: it.size.unwrap_or_default(),
                etag: it.etag.as_deref().map(unquoted).filter(|etag| !etag.is_empty()).map(str::to_owned),
                modified: it.last_modified.map_or(0, |time| time.as_second()),
                key: it.key,
            }));
            token = match page.next_continuation_token {
                None => return Ok(all),
                Some(next) if tokens.insert(next.clone()) => Some(next),
                Some(_) => return Err(Error::Failed("S3 gives the same page of its listing again".to_owned())),
            };
        }
    }

    /// Gives whether the object was still the listed one. After a broken connection it goes on from where it was.
    pub(super) fn download(&self, entry: &Entry, file: &mut File, is_abandoned: &AtomicBool) -> Result<bool> {
        // Such a part would be resolved, and could lead out of the prefix.
        if entry.key.split('/').any(|part| [".", ".."].contains(&part)) {
            return Err(Error::Failed("its name has . or .. as a part, so it can't be asked for".to_owned()));
        }
        let (mut written, mut buffer) = (0, vec![0; BUFFER_BYTES]);
        let outcome = self.retrying(|signer| {
            let mut headers = Vec::from_iter(entry.etag.iter().map(|etag| ("If-Match", format!("\"{etag}\""))));
            headers.extend((written > 0).then(|| ("Range", format!("bytes={written}-"))));
            let mut reply = self.send(&signer.bucket.get_object(signer.credentials(), &entry.key), &headers, None)?;
            // Not every store heeds the condition, or the range.
            if etag_of(&reply).zip(entry.etag.as_ref()).is_some_and(|(now, listed)| unquoted(now) != listed) {
                return Err(Fault::Replaced);
            }
            let is_whole = reply.status() != StatusCode::PARTIAL_CONTENT;
            let mut body = reply.body_mut().as_reader();
            if is_whole {
                std::io::copy(&mut body.by_ref().take(written), &mut std::io::sink()).map_err(ureq::Error::from)?;
            }
            loop {
                is_wanted(is_abandoned)?;
                let count = body.read(&mut buffer).map_err(ureq::Error::from)?;
                written += count as u64;
                if written > entry.size || (count == 0 && written < entry.size) {
                    return Err(Fault::Replaced);
                } else if count == 0 {
                    return Ok(());
                }
                let copied = file.write_all(&buffer[..count]);
                copied.map_err(|error| Fault::Final(format!("no local copy can be written: {error}")))?;
            }
        });
        outcome.map(|done| done.is_some())
    }

    /// The object appears whole or not at all.
    pub fn upload(&self, path: &Path, key: &str, stop: Stop) -> Result<()> {
        let (bucket, key, mut file) = (self.clone(), key.to_owned(), File::open(path).at(path.display())?);
        stoppable(stop, move |is_abandoned| {
            let size = file.metadata().at("its local copy")?.len();
            let mut next_part = || {
                let (mut part, length) = (Vec::new(), PART_BYTES.max(size.div_ceil(MAX_PARTS)));
                Read::by_ref(&mut file).take(length).read_to_end(&mut part).at("its local copy").map(|_| part)
            };
            if size > PART_BYTES {
                return bucket.upload_in_parts(&key, next_part, is_abandoned);
            }
            let bytes = next_part()?;
            bucket.persisting(|signer| {
                is_wanted(is_abandoned)?;
                bucket.send(&signer.bucket.put_object(signer.credentials(), &key), &[], Some(&bytes)).map(drop)
            })
        })
    }

    fn upload_in_parts(
        &self,
        key: &str,
        mut next_part: impl FnMut() -> Result<Vec<u8>>,
        is_abandoned: &AtomicBool,
    ) -> Result<()> {
        let started = self.persisting(|signer| {
            let action = signer.bucket.create_multipart_upload(signer.credentials(), key);
            let text = self.send(&action, &[], Some(&[]))?.body_mut().read_to_string()?;
            CreateMultipartUpload::parse_response(&text).map_err(|_| Fault::Final("it began no upload".to_owned()))
        })?;
        let (id, mut etags) = (started.upload_id(), Vec::<String>::new());
        let mut send_all = || {
            for number in 1..=u16::MAX {
                let part = next_part()?;
                if part.is_empty() {
                    break;
                }
                etags.push(self.persisting(|signer| {
                    is_wanted(is_abandoned)?;
                    let action = signer.bucket.upload_part(signer.credentials(), key, number, id);
                    Ok(etag_of(&self.send(&action, &[], Some(&part))?).unwrap_or_default().to_owned())
                })?);
            }
            self.persisting(|signer| {
                is_wanted(is_abandoned)?;
                let etags = etags.iter().map(String::as_str);
                let action = signer.bucket.complete_multipart_upload(signer.credentials(), key, id, etags);
                let list = action.clone().body().map_err(|error| Fault::Final(error.to_string()))?;
                let mut reply = self.send(&action, &[], Some(list.as_bytes()))?;
                // S3 says that this has succeeded before it knows.
                let text = reply.body_mut().read_to_string()?;
                CompleteMultipartUploadResponse::parse(&text).map_err(|_| Fault::Passing(said(reply.status(), &text)))
            })
        };
        // Parts that are left behind are paid for.
        send_all().map(drop).inspect_err(|_| {
            drop(self.persisting(|signer| {
                self.send(&signer.bucket.abort_multipart_upload(signer.credentials(), key, id), &[], None)
            }));
        })
    }
}
