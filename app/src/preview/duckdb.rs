//! DuckDB in a web worker, for previews. Nothing of it is downloaded until [`open`] is called.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

use futures::channel::oneshot;
use futures::future::{Either, FutureExt, Shared, join, select};
use gloo::events::{EventListener, EventListenerOptions};
use gloo::timers::callback::Timeout;
use js_sys::{Array, Promise};
use starwright_core::inspect::browser;
use starwright_core::inspect::preview::SampleImport;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{ErrorEvent, Worker};

/// A download may stall without ever failing.
const BOOT_LIMIT_MS: u32 = 120_000;
const CANCEL_LIMIT_MS: u32 = 3_000;
const UNREACHED: &str = "DuckDB could not be downloaded to the browser";

#[wasm_bindgen]
extern "C" {
    fn import(url: &str) -> Promise;

    /// The exports of `public/scripts/duckdb.ts`.
    type Bundle;
    #[wasm_bindgen(method, getter, js_name = workerUrl)]
    fn worker_url(this: &Bundle) -> String;
    #[wasm_bindgen(method)]
    fn start(this: &Bundle, worker: &Worker) -> Promise;
    #[wasm_bindgen(method, js_name = textRows)]
    fn text_rows(this: &Bundle, connection: &Connection, sql: &str) -> Promise;
    #[wasm_bindgen(method, js_name = textRowsAtOnce)]
    fn text_rows_at_once(this: &Bundle, connection: &Connection, sql: &str) -> Promise;

    /// duckdb-wasm's `AsyncDuckDBConnection`.
    type Connection;
    #[wasm_bindgen(method)]
    fn query(this: &Connection, sql: &str) -> Promise;
    #[wasm_bindgen(method, js_name = cancelSent)]
    fn cancel_sent(this: &Connection) -> Promise;
    #[wasm_bindgen(method, getter)]
    fn bindings(this: &Connection) -> Database;

    /// duckdb-wasm's `AsyncDuckDB`.
    type Database;
    #[wasm_bindgen(method, js_name = registerFileText)]
    fn register_file_text(this: &Database, name: &str, text: &str) -> Promise;
}

pub type TextRows = Vec<Vec<Option<String>>>;

/// An in-memory database that reaches no URL, no extension and no file outside `samples/`.
/// Dropping it ends its worker.
pub struct Db {
    bundle: Bundle,
    connection: Connection,
    worker: Supervised,
}

pub async fn open() -> Result<Db, String> {
    let bundle: Bundle = JsFuture::from(import("./duckdb.js")).await.map_err(|_| UNREACHED)?.unchecked_into();
    let worker = Supervised::start(&bundle.worker_url())?;
    let stopper = worker.stopper.clone();
    let _limit = Timeout::new(BOOT_LIMIT_MS, move || stopper.stop("DuckDB did not start in the browser"));

    let connection: Connection = worker.wait(bundle.start(&worker.stopper.worker)).await?.unchecked_into();
    worker.wait(connection.query(&browser::confine())).await?;
    Ok(Db { bundle, connection, worker })
}

impl Db {
    /// Cast every column to `VARCHAR`: other types reach JavaScript changed, decimals without their scale.
    pub async fn query(&self, sql: &str, reads_rows: bool) -> Result<TextRows, String> {
        let send = if reads_rows { Bundle::text_rows } else { Bundle::text_rows_at_once };
        let rows: Array = self.worker.wait(send(&self.bundle, &self.connection, sql)).await?.unchecked_into();
        Ok(rows.iter().map(|row| row.unchecked_into::<Array>().iter().map(|cell| cell.as_string()).collect()).collect())
    }

    pub async fn load(&self, SampleImport { name, text, sql }: &SampleImport) -> Result<(), String> {
        self.worker.wait(self.connection.bindings().register_file_text(name, text)).await?;
        self.worker.wait(self.connection.query(sql)).await.map(drop)
    }

    /// Ends the running query. DuckDB listens only between batches of rows, so one that doesn't stop loses its worker.
    pub async fn cancel(&self, running: impl Future) {
        let stopper = self.worker.stopper.clone();
        let _limit = Timeout::new(CANCEL_LIMIT_MS, move || stopper.stop("DuckDB was stopped"));
        // Either outcome leaves the connection free, or the worker stopped.
        let _ = join(self.worker.wait(self.connection.cancel_sent()), running).await;
    }

    /// Whether the worker was terminated or has crashed, so that a new one must be opened.
    pub fn is_stopped(&self) -> bool {
        self.worker.stopper.reason.borrow().is_none()
    }
}

/// A worker whose end fails the calls that wait on it, which duckdb-wasm would leave pending for ever.
struct Supervised {
    stopper: Rc<Stopper>,
    stopped: Shared<oneshot::Receiver<String>>,
    _on_error: EventListener,
}

struct Stopper {
    worker: Worker,
    reason: RefCell<Option<oneshot::Sender<String>>>,
}

impl Stopper {
    fn stop(&self, reason: &str) {
        self.worker.terminate();
        if let Some(sender) = self.reason.take() {
            // It fails only when nobody is left to tell.
            let _ = sender.send(reason.to_owned());
        }
    }
}

impl Supervised {
    fn start(url: &str) -> Result<Self, String> {
        let (sender, receiver) = oneshot::channel();
        let stopper = Rc::new(Stopper { worker: Worker::new(url).map_err(message)?, reason: Some(sender).into() });
        let failing = stopper.clone();
        let on_error = EventListener::new_with_options(
            &stopper.worker,
            "error",
            EventListenerOptions::enable_prevent_default(),
            move |event| {
                // Whoever waits is told, so it is no unhandled error.
                event.prevent_default();
                let cause = event.dyn_ref::<ErrorEvent>().map_or("its worker did not load".into(), ErrorEvent::message);
                failing.stop(&format!("DuckDB stopped in the browser: {cause}"));
            },
        );
        Ok(Self { stopper, stopped: receiver.shared(), _on_error: on_error })
    }

    async fn wait(&self, call: Promise) -> Result<JsValue, String> {
        match select(self.stopped.clone(), pin!(JsFuture::from(call))).await {
            Either::Left((reason, _)) => Err(reason.unwrap_or_else(|cancelled| cancelled.to_string())),
            Either::Right((answer, _)) => answer.map_err(message),
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.stopper.worker.terminate();
    }
}

fn message(error: JsValue) -> String {
    match error.dyn_ref::<js_sys::Error>() {
        Some(error) => error.message().into(),
        None => error.as_string().unwrap_or_else(|| format!("{error:?}")),
    }
}
