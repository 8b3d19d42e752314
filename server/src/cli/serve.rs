//! `serve`.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};

use super::Outcome;
use super::output::{print, say};
use crate::error::{Context, Error};
use crate::http;
use crate::store::Store;

pub fn serve(store: Store, host: &str, port: u16) -> Outcome {
    let address = if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse::<IpAddr>().ok() };
    let address = address.filter(IpAddr::is_loopback).ok_or_else(|| {
        Error::Usage(format!(
            "`{host}` is not a loopback address: the server has no sign-in, so it serves only this machine"
        ))
    })?;
    let address = SocketAddr::new(address, port);
    let listener = match TcpListener::bind(address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            return Err(Error::Failed(format!(
                "port {port} is in use at {address}: stop what listens there, or choose another with --port"
            )));
        }
        bound => bound.at(address)?,
    };
    print(&format!("http://{}\n", listener.local_addr().at(address)?))?;
    say(&format!("Serving the project in {}. Open the address above; Ctrl+C stops it.", store.root().display()));
    http::serve(store, listener).map(|()| true)
}
