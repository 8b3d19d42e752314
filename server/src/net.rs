//! What every request to another server has in common: its proxy, whom it trusts, and the words for its failure.

use std::io::ErrorKind;
use std::path::Path;

use hyper_util::client::proxy::matcher::Matcher;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

/// It follows no redirect, and takes any status for a reply. `certificates` is a file of more to trust.
pub fn config(url: &Uri, certificates: Option<&Path>) -> Result<ConfigBuilder<AgentScope>, String> {
    let (config, proxy) = (Agent::config_builder().max_redirects(0).http_status_as_error(false), proxy_for(url)?);
    if url.scheme_str() == Some("http") && proxy.is_none() {
        return Ok(config.proxy(None));
    }
    Ok(config.proxy(proxy).tls_config(TlsConfig::builder().root_certs(trusted(certificates)).build()))
}

/// It never has the address, which may be a secret.
pub fn cause(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
        ureq::Error::Io(error) => format!("it can't be reached: {error}"),
        ureq::Error::Rustls(error) => format!("it can't be reached: {error}"),
        ureq::Error::HostNotFound => "it can't be reached: there is no such host".to_owned(),
        ureq::Error::Timeout(_) => "it gave no reply in time".to_owned(),
        ureq::Error::ConnectProxyFailed(_) => "its proxy refused it".to_owned(),
        _ => "it can't be reached".to_owned(),
    }
}

/// Then another try would end the same.
pub fn is_refused_certificate(error: &ureq::Error) -> bool {
    matches!(error, ureq::Error::Rustls(_))
        || matches!(error, ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData)
}

/// `SSL_CERT_FILE`'s, the system's, and Mozilla's for a system that has none.
fn trusted(also: Option<&Path>) -> RootCerts {
    let folders =
        openssl_probe::candidate_cert_dirs().map(|it| rustls_native_certs::load_certs_from_paths(None, Some(it)));
    let also = rustls_native_certs::load_certs_from_paths(also, None);
    let found = folders.chain([rustls_native_certs::load_native_certs(), also]).flat_map(|found| found.certs);
    let all = found.chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned());
    all.map(|certificate| Certificate::from_der(&certificate).to_owned()).into()
}

/// As curl chooses one. The library's own choice is the first variable that is set, whatever the scheme.
fn proxy_for(url: &Uri) -> Result<Option<Proxy>, String> {
    let variable = |stem: &str| {
        let names = [format!("{stem}_proxy"), format!("{}_PROXY", stem.to_uppercase())];
        names.into_iter().find_map(|name| Some((std::env::var(&name).ok().filter(|it| !it.is_empty())?, name)))
    };
    let Some((address, name)) = variable(url.scheme_str().unwrap_or_default()).or_else(|| variable("all")) else {
        return Ok(None);
    };
    let exempt = variable("no").unwrap_or_default().0;
    if exempt.trim() == "*" || Matcher::builder().all("http://proxy").no(exempt).build_lossy().intercept(url).is_none()
    {
        return Ok(None);
    }
    let proxy = Proxy::new(&address).ok();
    let is_http = |it: &Proxy| matches!(it.protocol(), ureq::ProxyProtocol::Http | ureq::ProxyProtocol::Https);
    proxy.filter(is_http).map(Some).ok_or_else(|| format!("{name} is not the address of an HTTP proxy"))
}
