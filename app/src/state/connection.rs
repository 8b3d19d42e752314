//! Hears of changes on disk, notices when the server is gone, and finds it again.

use std::cell::RefCell;
use std::rc::Rc;

use gloo::events::EventListener;
use gloo::timers::callback::Interval;
use leptos::prelude::*;
use web_sys::EventSource;

use super::Store;

const RETRY_MS: u32 = 1000;

struct Stream {
    source: EventSource,
    _listeners: [EventListener; 5],
}

thread_local! {
    /// Of the data files. It outlasts a stream, so that a tab which was hidden learns what it has missed.
    static STAMP: RefCell<Option<String>> = const { RefCell::new(None) };
}

fn note_files(store: Store, event: &web_sys::Event) {
    let stamp = js_sys::Reflect::get(event, &"data".into()).ok().and_then(|data| data.as_string());
    if STAMP.replace(stamp.clone()).is_some_and(|known| Some(known) != stamp) {
        store.data.notify();
    }
}

impl Stream {
    fn open(store: Store) -> Option<Self> {
        let source = EventSource::new("/api/events").ok()?;
        let listeners = [
            // This covers whatever changed while there was no stream.
            EventListener::new(&source, "open", move |_| store.reload()),
            EventListener::new(&source, "message", move |_| store.reload()),
            EventListener::new(&source, "files", move |event| note_files(store, event)),
            EventListener::new(&source, "loads", move |_| store.loads.notify()),
            // Asking tells a server that is gone from a stream that was only cut.
            EventListener::new(&source, "error", move |_| store.reload()),
        ];
        Some(Self { source, _listeners: listeners })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.source.close();
    }
}

pub fn watch(store: Store) {
    let stream = Rc::new(RefCell::new(None::<Stream>));
    // A browser opens six connections to a host at most, so streams of hidden tabs would soon block every request.
    let renew = move || {
        let mut stream = stream.borrow_mut();
        stream.take_if(|stream| document().hidden() || stream.source.ready_state() == EventSource::CLOSED);
        if stream.is_none() && !document().hidden() {
            *stream = Stream::open(store);
        }
    };
    renew();
    let shown = renew.clone();
    EventListener::new(&document(), "visibilitychange", move |_| shown()).forget();
    EventListener::new(&window(), "offline", move |_| store.reload()).forget();
    Interval::new(RETRY_MS, move || {
        renew();
        if store.is_offline.get_untracked() {
            store.reload();
        }
    })
    .forget();
}
