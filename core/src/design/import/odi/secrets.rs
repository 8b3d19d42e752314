//! Tells text that may hold a password, a key or a connection. Such a text is left out whole, since no rule finds just the secret.

use super::text;

pub const WITHHELD: &str = "(not shown, since it may hold a secret)";

/// Anywhere in a text.
const SIGNS: [&str; 20] = [
    "authentic",
    "bearer",
    "wallet",
    "simple_bind",
    "logon",
    "passw",
    "passphrase",
    "pwd",
    "secret",
    "credential",
    "token",
    "apikey",
    "jdbc:",
    "://",
    "crypt",
    "obfuscat",
    "private key",
    "authoriz",
    "kennwort",
    "contrase",
];
/// As words, or as two in a row.
const WORDS: [&str; 15] = [
    "LOGIN",
    "PASS",
    "PW",
    "PSW",
    "PSWD",
    "MDP",
    "PASSE",
    "SENHA",
    "IDENTIFIED",
    "CONN",
    "SQLPLUS",
    "API_KEY",
    "ACCESS_KEY",
    "ENC_KEY",
    "PRIVATE_KEY",
];

/// For code, and for the names of variables and columns. It errs on the side of yes.
pub fn is_suspect(text: &str) -> bool {
    let (lower, words) = (text.to_lowercase(), format!("_{}_", text::code(text)));
    SIGNS.iter().any(|sign| lower.contains(sign))
        || WORDS.iter().any(|word| words.contains(&format!("_{word}_")))
        || is_connection(text)
}

/// For values, where a word such as `secret` may be plain data.
pub fn is_connection(text: &str) -> bool {
    let lower = text.to_lowercase();
    // As in `scott/tiger@db` and `ftp://scott:tiger@host`.
    let has_login = |word: &str| word.split_once('@').is_some_and(|(login, _)| login.contains('/'));
    let tight = lower.replace(char::is_whitespace, "");
    ["jdbc:", "password=", "password:", "pwd=", "secret=", "token=", "apikey=", "api_key=", "privatekey-"]
        .iter()
        .any(|it| tight.contains(it))
        || lower.split_whitespace().any(has_login)
}

/// Whether an expression for this column spells one out.
pub fn is_in_expression(expression: &str, column: &str) -> bool {
    let (literals, lower) = (text::literals(expression), expression.to_lowercase());
    let mut names = text::words(expression).chain([column.to_owned()]).map(|name| format!("_{}_", text::code(&name)));
    let is_for_secret = names.any(|name| ["PASSW", "PWD", "SECRET_", "API_KEY"].iter().any(|it| name.contains(it)));
    literals.iter().any(|it| is_connection(it))
        || (!literals.is_empty() && (is_for_secret || lower.contains("crypto") || lower.contains("encrypt(")))
}

/// Code as the report may show it.
pub fn shown(text: &str) -> String {
    if is_suspect(text) { WITHHELD.to_owned() } else { text.to_owned() }
}

/// A description as the project may hold it.
pub fn description(text: &str) -> String {
    if text.starts_with("<%") { String::new() } else { shown(text.trim()).replace('\r', "") }
}
