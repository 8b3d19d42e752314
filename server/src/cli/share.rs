//! `share`.

use starwright_core::api::Sample;
use starwright_core::design::share::SharedInterface;

use super::Outcome;
use super::output::{plural, print, say};
use crate::engine::Engine;
use crate::error::Error;
use crate::service;

#[derive(clap::Args)]
pub struct ShareArgs {
    name: String,
    /// Include sample rows, which anyone with the link can read
    #[arg(long)]
    rows: bool,
    /// The server or static site that is to open the link
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:4280")]
    site: String,
}

pub fn share(engine: &Engine, ShareArgs { name, rows, site }: &ShareArgs) -> Outcome {
    let mut samples = if *rows { service::samples(engine, name)? } else { Vec::new() };
    if let Some(Sample { datastore, rows: Err(error), .. }) = samples.iter().find(|sample| sample.rows.is_err()) {
        return Err(Error::Failed(format!("{datastore} can't be read: {error}")));
    }
    let fragment = SharedInterface::fitted(&engine.project, name, &mut samples).map_err(Error::Failed)?;
    if *rows {
        let count: usize = samples.iter().flat_map(|sample| &sample.rows).map(|it| it.rows.len()).sum();
        say(&format!("Anyone with the link can read {}, with all of their columns.", plural(count, "row")));
    }
    print(&format!("{}/shared#{fragment}\n", site.trim_end_matches('/'))).map(|()| true)
}
