//! A data file from the desktop into a model's folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use axum::body::{Body, HttpBody};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use futures_util::StreamExt;
use starwright_core::api::{Draft, Upload};
use starwright_core::project::Location;
use tokio::io::AsyncWriteExt;

use super::route::{PUT, Route};
use super::{blocking, with_engine};
use crate::error::{Context, Error, Result};
use crate::files::folder::Folder;
use crate::files::{lock_folder, temporary_beside};
use crate::store::Store;

const MAX_UPLOAD_BYTES: u64 = 4 << 30;

pub fn routes() -> Vec<Route> {
    vec![Route::changes(PUT, "/api/upload", upload, "Put a data file into a model's folder")]
}

pub async fn upload(State(store): State<Store>, Query(upload): Query<Upload>, body: Body) -> Result<StatusCode> {
    let (root, Upload { model, name, replace }) = (store.root().to_owned(), upload);
    let too_large = || {
        Error::TooLarge(format!(
            "an upload can't be over {} GB: copy the file into the model's folder",
            MAX_UPLOAD_BYTES >> 30
        ))
    };
    if body.size_hint().lower() > MAX_UPLOAD_BYTES {
        return Err(too_large());
    }
    store.refuse_newer()?;
    let (wanted, project) = (name.clone(), root.clone());
    let place = with_engine(store, Draft::new(), move |engine| match engine.location(&model)? {
        Location::Files(folder) => Folder::new(&root, folder).place_for(&wanted),
        _ => Err(Error::Usage(format!("`{model}` is no folder, and holds no files"))),
    });
    let place = place.await?.0;
    let temporary = temporary_beside(&place).at(&name)?;
    let (mut file, mut size) = (tokio::fs::File::from_std(temporary.reopen().at(&name)?), 0);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await.transpose().at(&name)? {
        size += chunk.len() as u64;
        if size > MAX_UPLOAD_BYTES {
            return Err(too_large());
        }
        file.write_all(&chunk).await.at(&name)?;
    }
    file.flush().await.and(file.sync_all().await).at(&name)?;
    blocking(move || {
        // Held until the end, so that no other upload comes between the comparison and the write.
        let _lock = lock_folder(&project)?;
        if !replace && place.exists() && !have_same_content(&place, temporary.path()).at(&name)? {
            return Err(Error::Exists(format!("there is a different file named {name} already")));
        }
        temporary.persist(&place).map(|_| StatusCode::NO_CONTENT).at(&name)
    })
    .await
}

fn have_same_content(a: &Path, b: &Path) -> io::Result<bool> {
    let (mut a, mut b) = (BufReader::new(File::open(a)?), BufReader::new(File::open(b)?));
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        a.consume(length);
        b.consume(length);
    }
}
