//! A server's connection, from the environment. It is taken apart here because the drivers' own complaints about a
//! malformed one quote it.

use percent_encoding::percent_decode_str;
use starwright_core::project::{Database, System};

use crate::trino::Address;

/// So that a connection which has gone silent is given up within a minute.
const POSTGRES_DEFAULTS: [(&str, &str); 5] = [
    ("application_name", "starwright"),
    ("connect_timeout", "20"),
    ("keepalives_idle", "15"),
    ("keepalives_interval", "5"),
    ("keepalives_count", "4"),
];

type Pairs = Vec<(String, String)>;

/// Has no `Debug` or `Display`, so it can't be printed by accident.
#[derive(Clone)]
pub struct Secret {
    /// As the extension takes it.
    pub address: String,
    /// Whether the connection must be seen to be encrypted, since its driver won't see to that.
    pub needs_cipher: bool,
    pub trino: Option<Address>,
    hidden: Vec<String>,
    variable: String,
}

impl Secret {
    pub fn of_file(path: String) -> Self {
        Self { address: path, needs_cipher: false, trino: None, hidden: Vec::new(), variable: String::new() }
    }

    pub fn from_environment(database: &Database) -> Result<Self, String> {
        let (name, example) = (&database.address, database.system.example());
        let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let value = value.ok_or_else(|| {
            format!("the environment variable {name} is not set: start Starwright with {name}='{example}'")
        })?;
        let (secret, pairs) = Self::new(database, value.trim()).ok_or_else(|| {
            let escapes =
                if database.system == System::Odbc { "" } else { ", with / ? and % in a password as %2F %3F and %25" };
            format!("the environment variable {name} must look like {example}{escapes}")
        })?;
        let trino =
            (database.system == System::Trino).then(|| Address::new(secret.address.starts_with("https"), &pairs));
        Ok(Self {
            trino: trino.transpose().map_err(|must| format!("the environment variable {name} {must}"))?,
            ..secret
        })
    }

    fn new(database: &Database, value: &str) -> Option<(Self, Pairs)> {
        let quoted = |pairs: &Pairs, mark: char| {
            let escaped = |value: &str| value.replace('\\', "\\\\").replace(mark, &format!("\\{mark}"));
            pairs
                .iter()
                .map(|(key, value)| format!("{key}={mark}{}{mark}", escaped(value)))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let mut needs_cipher = false;
        let (address, pairs) = match database.system {
            System::Postgres => {
                let mut pairs: Pairs =
                    POSTGRES_DEFAULTS.iter().map(|(key, it)| (key.to_string(), it.to_string())).collect();
                pairs.extend(url(value, &["postgresql", "postgres"], "dbname").or_else(|| keywords(value))?);
                // The last one counts. The extension takes any bytes for UTF-8.
                pairs.push(("client_encoding".to_owned(), "UTF8".to_owned()));
                (quoted(&pairs, '\''), pairs)
            }
            System::Mysql => {
                let pairs = url(value, &["mysql", "mariadb"], "database").or_else(|| words(value))?;
                let mut pairs = pairs.into_iter().map(|(key, it)| (key.to_lowercase().replace('-', "_"), it)).collect();
                needs_cipher = adapt_ssl_mode(&mut pairs);
                (quoted(&pairs, '"'), pairs)
            }
            System::Trino => (value.to_owned(), url(value, &["https", "http"], "path")?),
            _ => (value.to_owned(), attributes(value)?),
        };
        let is_secret =
            |key: &str| ["pass", "pwd", "secret", "token"].iter().any(|part| key.to_lowercase().contains(part));
        // Hiding a letter or two wherever they occur would only spoil the message.
        let passwords =
            pairs.iter().filter(|(key, value)| is_secret(key) && value.len() > 2).map(|(_, value)| value.clone());
        let (hidden, variable) = (passwords.collect(), database.address.clone());
        Some((Self { address, needs_cipher, trino: None, hidden, variable }, pairs))
    }

    pub fn hide_in(&self, message: &str) -> String {
        if self.variable.is_empty() {
            return message.to_owned();
        }
        // The ODBC extension repeats the string with some parts masked, and DuckDB may add the statement.
        let message =
            message.rsplit_once("diagnostics: '").map_or(message, |(_, cause)| cause.trim_end_matches(['\'', '\n']));
        let message =
            message.split("\nLINE ").next().unwrap_or_default().replace(&self.address, &format!("${}", self.variable));
        self.hidden.iter().fold(message, |message, password| message.replace(password, "***"))
    }
}

fn is_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn url(text: &str, schemes: &[&str], database_key: &str) -> Option<Pairs> {
    let (_, rest) = text.split_once("://").filter(|(scheme, _)| schemes.contains(scheme))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, places) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let places =
        places.split(',').map(|place| place.rsplit_once(':').filter(|_| !place.ends_with(']')).unwrap_or((place, "")));
    let (hosts, ports): (Vec<_>, Vec<_>) = places.map(|(host, port)| (host.trim_matches(['[', ']']), port)).unzip();
    // Else a password has been cut at a character that it should have escaped.
    if database.contains('@') || ports.iter().any(|port| !port.is_empty() && port.parse::<u16>().is_err()) {
        return None;
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts =
        [("host", &*hosts), ("port", &*ports), ("user", user), ("password", password), (database_key, database)];
    let options = query.split('&').filter(|option| !option.is_empty()).map(|option| option.split_once('='));
    let pairs = parts.into_iter().filter(|(_, value)| !value.is_empty()).map(Some).chain(options);
    let decoded = |(key, value): (&str, &str)| {
        let value = percent_decode_str(value).decode_utf8().ok()?;
        is_key(key).then(|| (key.to_owned(), value.into_owned()))
    };
    pairs.map(|pair| decoded(pair?)).collect()
}

/// `host=db password='a b'`.
fn words(text: &str) -> Option<Pairs> {
    let pair =
        |word: &String| word.split_once('=').filter(|(key, _)| is_key(key)).map(|(key, it)| (key.into(), it.into()));
    shlex::split(text)?.iter().map(pair).collect()
}

/// As libpq reads `host = db password='it\'s'`.
fn keywords(mut text: &str) -> Option<Pairs> {
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=').filter(|(key, _)| is_key(key.trim_end()))?;
        let inside = rest.trim_start().strip_prefix('\'');
        let (mut letters, mut value) = (inside.unwrap_or(rest.trim_start()).chars(), String::new());
        loop {
            match (letters.next(), inside.is_some()) {
                (None, true) => return None,
                (None, false) | (Some('\''), true) => break,
                (Some(letter), false) if letter.is_ascii_whitespace() => break,
                (Some('\\'), _) => value.extend(letters.next()),
                (Some(letter), _) => value.push(letter),
            }
        }
        pairs.push((key.trim_end().to_owned(), value));
        text = letters.as_str().trim_start();
    }
    Some(pairs)
}

/// Gives `ssl_mode` the meaning that it has in MySQL's own clients, and says whether the cipher is left to be checked.
/// The extension's client verifies the certificate under `required` too, and on this machine only if it has a CA.
fn adapt_ssl_mode(pairs: &mut Pairs) -> bool {
    let given = |key: &str| pairs.iter().find(|(own, _)| own == key).map(|(_, value)| value.to_lowercase());
    if given("ssl_ca").or(given("ssl_capath")).is_some() {
        return false;
    }
    let is_local = given("host").is_none_or(|host| ["localhost", "127.0.0.1", "::1"].contains(&host.as_str()));
    match given("ssl_mode").as_deref() {
        Some("required") => {
            pairs.iter_mut().filter(|(key, _)| key == "ssl_mode").for_each(|(_, mode)| *mode = "preferred".to_owned());
            return true;
        }
        Some("verify_ca" | "verify_identity") if is_local => {
            let roots = openssl_probe::probe().cert_file.unwrap_or_else(|| "/etc/ssl/cert.pem".into());
            pairs.push(("ssl_ca".to_owned(), roots.to_string_lossy().into_owned()));
        }
        _ => {}
    }
    false
}

/// ODBC's `Server=db;Pwd={a;b}`.
fn attributes(mut text: &str) -> Option<Pairs> {
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('{') {
            Some(inside) => inside.split_once("};").or_else(|| Some((inside.trim_end().strip_suffix('}')?, "")))?,
            None => rest.split_once(';').unwrap_or((rest, "")),
        };
        pairs.push((key.trim().to_owned(), value.to_owned()));
        text = rest.trim_start_matches([' ', ';']);
    }
    pairs.iter().any(|(key, _)| ["driver", "dsn", "filedsn"].contains(&key.to_lowercase().as_str())).then_some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(system: System, value: &str) -> Option<String> {
        Secret::new(&Database::usual(system, "crm"), value).map(|(secret, _)| secret.address)
    }

    #[test]
    fn a_url_is_taken_apart() {
        let parts = address(System::Postgres, "postgres://me:a@b'%2F@[::1]:5433,two/shop?sslmode=require");
        let expected = r"host='::1,two' port='5433,' user='me' password='a@b\'/' dbname='shop' sslmode='require' client_encoding='UTF8'";
        assert!(parts.is_some_and(|parts| parts.ends_with(expected)));
        assert_eq!(
            address(System::Mysql, "host=db password='a \"b'").as_deref(),
            Some(r#"host="db" password="a \"b""#)
        );
    }

    #[test]
    fn what_could_put_a_password_in_another_part_is_refused() {
        for value in
            ["postgres://me:12/x@db/shop", "postgres://me:x/y@db", "postgres://me:12?x@db/a", "hunter2", "mysql://db"]
        {
            assert_eq!(address(System::Postgres, value), None, "{value}");
        }
        assert_eq!(address(System::Odbc, "hunter2="), None);
    }
}
