//! Lets a DuckDB read and write under one prefix by itself.

use duckdb::Connection;
use starwright_core::project::S3Url;
use starwright_core::source::httpfs;

use super::bucket::Bucket;
use super::profile::aws_host;
use super::variable;
use super::wait::stoppable;
use crate::error::{Context, Error, Result};
use crate::extension;

impl Bucket {
    /// Loads `httpfs`, and gives it a secret for the objects under `url`. It must come before the DuckDB is confined.
    pub fn grant(&self, connection: &Connection, url: &S3Url) -> Result<()> {
        // DuckDB would try for minutes, and name no cause. This also finds the bucket's region.
        let (bucket, start) = (self.clone(), format!("{}.starwright", url.prefix()));
        stoppable(&|| Ok(()), move |is_abandoned| bucket.list(&start, false, is_abandoned)).at(url)?;
        // It fails only if this DuckDB has used a secret already.
        let _ = connection.execute_batch(httpfs::IGNORE_SAVED_SECRETS);
        extension::load(connection, httpfs::EXTENSION)?;
        connection.execute_batch(httpfs::FORGET_ENVIRONMENT)?;
        connection.execute_batch(httpfs::FORGET_PROXY)?;
        if let Some(file) = self.certificates().or_else(|| variable("SSL_CERT_FILE")) {
            connection.execute_batch(&httpfs::trust(&file))?;
        }
        self.renew(connection, url)
    }

    /// Replaces the secret, since temporary credentials expire. It also works once the DuckDB is confined.
    pub fn renew(&self, connection: &Connection, url: &S3Url) -> Result<()> {
        let address = self.address()?;
        let (host, is_encrypted) = match self.endpoint() {
            Some(url) => {
                let host = url.authority().map(ToString::to_string).unwrap_or_default();
                (format!("{host}{}", url.path().trim_end_matches('/')), url.scheme_str() == Some("https"))
            }
            None => (aws_host("s3", address.region()), true),
        };
        let style = if address.base_url().path() == "/" { "vhost" } else { "path" };
        let mut options = vec![
            ("ENDPOINT", host),
            ("USE_SSL", is_encrypted.to_string()),
            ("URL_STYLE", style.to_owned()),
            ("REGION", address.region().to_owned()),
        ];
        if let Some(keys) = self.keys()? {
            options.extend([("KEY_ID", keys.access_key_id), ("SECRET", keys.secret_access_key)]);
            options.extend(keys.session_token.map(|token| ("SESSION_TOKEN", token)));
        }
        let sql = httpfs::set_secret(url, &options);
        // DuckDB's error may quote the statement.
        connection.execute_batch(&sql).map_err(|_| Error::Failed(format!("DuckDB refused the credentials for {url}")))
    }
}
