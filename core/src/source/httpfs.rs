//! What lets a DuckDB read and write in S3 by itself.

use crate::project::S3Url;
use crate::sql::{Name, Text, joined};

pub const EXTENSION: &str = "httpfs";

/// The extension fills these from the environment. Any query could show them, and they would serve every bucket.
pub const FORGET_ENVIRONMENT: &str =
    "SET GLOBAL s3_access_key_id = ''; SET GLOBAL s3_secret_access_key = ''; SET GLOBAL s3_session_token = ''";

/// DuckDB takes this from `HTTP_PROXY`, for any scheme, and refuses one with a password by quoting it. Without it, the
/// extension's curl chooses a proxy as usual.
pub const FORGET_PROXY: &str = "SET GLOBAL http_proxy = ''";

/// In place of the system's certificates.
pub fn trust(file: &str) -> String {
    format!("SET GLOBAL ca_cert_file = {}", Text(file))
}

/// Those that the user has saved in DuckDB for other work.
pub const IGNORE_SAVED_SECRETS: &str = "SET GLOBAL allow_persistent_secrets = false";

/// For the objects under `url` alone. `options` has the names that DuckDB gives them.
pub fn set_secret(url: &S3Url, options: &[(&'static str, String)]) -> String {
    let scope = format!("{url}/");
    let options = joined(options.iter().map(|(name, value)| format!("{name} {}", Text(value))), ", ");
    format!("CREATE OR REPLACE TEMPORARY SECRET {} (TYPE s3, SCOPE {}, {options})", Name(&scope), Text(&scope))
}
