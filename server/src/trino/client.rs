//! Sends a statement, and follows its pages to the end. A query that is left before that is stopped in the cluster.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use ureq::{Agent, Body};

use super::{Address, Column};
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Trino answers within a few seconds, also while it has no rows to give.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a request is tried again while the server or its gateway is busy. Each wait is twice the last, up to the longest.
const RETRY_LIMIT: Duration = Duration::from_secs(120);
const WAITS: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(5)];
/// How often a request is repeated whose connection has failed.
const RECONNECTS: u32 = 4;
const MAX_PAGE_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub struct Client(Arc<Connection>);

struct Connection {
    address: Address,
    time_zone: String,
    agent: Agent,
    /// The next page of each query that is under way, by its id.
    running: Mutex<BTreeMap<String, Uri>>,
    is_closed: AtomicBool,
}

pub type Row = Vec<Option<Box<RawValue>>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    id: String,
    next_uri: Option<String>,
    columns: Option<Vec<Column>>,
    #[serde(default)]
    data: Vec<Row>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

pub struct Query {
    client: Client,
    id: String,
    /// None for a statement that gives no rows.
    pub columns: Vec<Column>,
    /// Those of the latest page, until they are taken.
    rows: Vec<Row>,
    next: Option<Uri>,
}

impl Client {
    /// It reaches no server. Views give their times of day in `time_zone`.
    pub fn new(address: Address, time_zone: &str) -> Result<Self, String> {
        let agent = net::config(&address.origin, None)?
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT));
        let (agent, time_zone, (running, is_closed)) = (agent.build().into(), time_zone.to_owned(), Default::default());
        Ok(Self(Arc::new(Connection { address, time_zone, agent, running, is_closed })))
    }

    /// Waits until the statement's columns are known.
    pub fn query(&self, sql: &str) -> Result<Query, String> {
        let url = format!("{}v1/statement", self.0.address.origin).parse().map_err(|_| "its address is no URL")?;
        let mut query =
            Query { client: self.clone(), id: String::new(), columns: Vec::new(), rows: Vec::new(), next: None };
        // A statement starts only when its next page is asked for, so one that is sent twice runs once.
        query.take(self.page(&Method::POST, &url, sql)?)?;
        while query.columns.is_empty() && query.turn_page()? {}
        Ok(query)
    }

    /// Stops the queries that are under way, from any thread, and refuses any more.
    pub fn stop_all(&self) {
        self.0.is_closed.store(true, Ordering::SeqCst);
        let running = std::mem::take(&mut *self.running());
        running.values().for_each(|next| self.stop(next));
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<String, Uri>> {
        self.0.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If this fails, Trino gives the query up by itself once nobody has asked for it in some minutes.
    fn stop(&self, next: &Uri) {
        if let Ok(request) = self.request(&Method::DELETE, next, "") {
            let _ =
                self.0.agent.run(self.0.agent.configure_request(request).timeout_global(Some(STOP_TIMEOUT)).build());
        }
    }

    fn request<'a>(&self, method: &Method, url: &Uri, body: &'a str) -> Result<Request<&'a str>, ureq::Error> {
        let Connection { address, time_zone, .. } = &*self.0;
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header(header::CONTENT_TYPE, "text/plain; charset=utf-8")
            .header("X-Trino-Source", "starwright")
            .header("X-Trino-Time-Zone", time_zone)
            // Without this, times are rounded to milliseconds.
            .header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
        for (name, value) in [("X-Trino-User", &address.user), ("Authorization", &address.authorization)] {
            request = value.iter().fold(request, |request, value| request.header(name, value));
        }
        Ok(request.body(body)?)
    }

    /// Asking for a page again gives the same page.
    fn page(&self, method: &Method, url: &Uri, body: &str) -> Result<Page, String> {
        let (start, mut wait, mut reconnects) = (Instant::now(), WAITS[0], 0);
        while !self.0.is_closed.load(Ordering::SeqCst) {
            let reply = self.request(method, url, body).and_then(|request| self.0.agent.run(request));
            let asked = match reply.and_then(read_whole) {
                Ok(reply) if reply.status() == StatusCode::OK => {
                    return serde_json::from_slice(reply.body())
                        .map_err(|_| "its reply is not one of Trino's".to_owned());
                }
                Ok(reply) if [429, 502, 503, 504].contains(&reply.status().as_u16()) => {
                    let asked = reply.headers().get(header::RETRY_AFTER).and_then(retry_after).unwrap_or_default();
                    if start.elapsed().saturating_add(asked.max(wait)) > RETRY_LIMIT {
                        return Err(format!(
                            "it is too busy to answer in {} seconds ({})",
                            RETRY_LIMIT.as_secs(),
                            reply.status()
                        ));
                    }
                    asked
                }
                Ok(reply) => return Err(refusal(&reply)),
                Err(error @ ureq::Error::Io(_)) if reconnects < RECONNECTS && !net::is_refused_certificate(&error) => {
                    reconnects += 1;
                    Duration::ZERO
                }
                Err(error) => return Err(net::cause(error)),
            };
            std::thread::sleep(asked.max(wait));
            wait = WAITS[1].min(wait * 2);
        }
        Err("the query was stopped".to_owned())
    }
}

fn read_whole(reply: Response<Body>) -> Result<Response<Vec<u8>>, ureq::Error> {
    let (head, body) = reply.into_parts();
    Ok(Response::from_parts(head, body.into_with_config().limit(MAX_PAGE_BYTES).read_to_vec()?))
}

/// It is a number of seconds, or a time.
fn retry_after(value: &HeaderValue) -> Option<Duration> {
    let value = value.to_str().ok()?;
    let until = || (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// Trino gives its reason as plain text. A gateway's page of HTML would say nothing more.
fn refusal(reply: &Response<Vec<u8>>) -> String {
    let is_plain = reply.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/plain"));
    let text = if is_plain { String::from_utf8_lossy(reply.body()) } else { "".into() };
    match text.lines().next() {
        Some(reason) => format!("it answered {}: {}", reply.status(), String::from_iter(reason.chars().take(300))),
        None => format!("it answered {}", reply.status()),
    }
}

impl Query {
    /// The next of its rows, or `None` once it has succeeded and all have been given.
    pub fn rows(&mut self) -> Result<Option<Vec<Row>>, String> {
        while self.rows.is_empty() {
            if !self.turn_page()? {
                return Ok(None);
            }
        }
        Ok(Some(std::mem::take(&mut self.rows)))
    }

    /// Gives whether there was another.
    fn turn_page(&mut self) -> Result<bool, String> {
        let Some(next) = &self.next else { return Ok(false) };
        let page = self.client.page(&Method::GET, next, "").map_err(|why| format!("{why} (query {})", self.id))?;
        self.take(page).map(|()| true)
    }

    fn take(&mut self, page: Page) -> Result<(), String> {
        let Page { id, next_uri, columns, data, error } = page;
        if let Some(Failure { message }) = error {
            self.next = None;
            return Err(format!("{message} (query {id})"));
        }
        let own = |link: String| link.parse().ok().filter(|link| self.client.0.address.has(link));
        self.next = next_uri.map(|link| own(link).ok_or(ELSEWHERE)).transpose()?;
        if let Some(next) = &self.next {
            self.client.running().insert(id.clone(), next.clone());
        }
        self.columns = columns.unwrap_or(std::mem::take(&mut self.columns));
        if data.iter().any(|row| row.len() != self.columns.len()) {
            return Err(format!("its rows don't have its columns (query {id})"));
        }
        (self.id, self.rows) = (id, data);
        Ok(())
    }
}

const ELSEWHERE: &str = "it links to its results at another address than its own, which is not followed. Behind a proxy, \
    Trino needs http-server.process-forwarded=true";

impl Drop for Query {
    fn drop(&mut self) {
        self.client.running().remove(&self.id);
        self.next.iter().for_each(|next| self.client.stop(next));
    }
}
