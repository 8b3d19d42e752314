//! Watches the project's files and its data, once for all pages that are open.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, watch};

use super::blocking;
use crate::service::Watched;
use crate::store::Store;

/// Polling sees a change on every file system, network shares too, and costs nothing while no page is open.
const POLL: Duration = Duration::from_millis(400);
/// Where there are very many data files, a look at them is followed by a pause of this many times its length.
const REST: u32 = 20;

/// Each differs once what it stands for has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamps {
    pub project: Option<u64>,
    pub files: Option<u64>,
    pub loads: Option<u64>,
}

#[derive(Default)]
pub struct Watcher(Mutex<Weak<watch::Receiver<Stamps>>>);

/// The polling ends with the last of these.
pub struct Changes {
    _shared: Arc<watch::Receiver<Stamps>>,
    own: watch::Receiver<Stamps>,
}

impl Changes {
    pub fn current(&mut self) -> Stamps {
        *self.own.borrow_and_update()
    }

    pub async fn next(&mut self) -> Option<Stamps> {
        self.own.changed().await.ok().map(|()| self.current())
    }
}

async fn stamp(store: Store) -> Option<u64> {
    blocking(move || store.stamp()).await.ok()
}

impl Watcher {
    pub async fn subscribe(&self, store: Store) -> Changes {
        let mut current = self.0.lock().await;
        let shared = match current.upgrade() {
            Some(shared) => shared,
            None => {
                let (sender, receiver) =
                    watch::channel(Stamps { project: stamp(store.clone()).await, ..Stamps::default() });
                tokio::spawn(poll(store.clone(), sender.clone()));
                tokio::spawn(poll_data(store, sender));
                Arc::new(receiver)
            }
        };
        *current = Arc::downgrade(&shared);
        let mut own = watch::Receiver::clone(&shared);
        own.mark_unchanged();
        Changes { _shared: shared, own }
    }
}

async fn poll(store: Store, sender: watch::Sender<Stamps>) {
    while !sender.is_closed() {
        tokio::time::sleep(POLL).await;
        let seen = stamp(store.clone()).await;
        sender.send_if_modified(|known| std::mem::replace(&mut known.project, seen) != seen);
    }
}

async fn poll_data(store: Store, sender: watch::Sender<Stamps>) {
    let (mut watched, mut last) = (None::<(Option<u64>, Arc<Watched>)>, None);
    while !sender.is_closed() {
        let project = sender.borrow().project;
        if watched.as_ref().is_none_or(|(of, _)| *of != project) {
            let store = store.clone();
            watched = Some((project, blocking(move || Watched::of(&store)).await.unwrap_or_default().into()));
        }
        let (start, data) = (Instant::now(), watched.as_ref().map(|(_, it)| it.clone()).unwrap_or_default());
        let seen = blocking(move || Ok((data.files(), data.loads()))).await.ok();
        // A file that is still being written is left until it has settled. The first look is what pages start from.
        if let Some((files, loads)) =
            seen.filter(|_| std::mem::replace(&mut last, seen).is_none_or(|last| Some(last) == seen))
        {
            sender.send_if_modified(|known| {
                let now = Stamps { files: Some(files), loads: loads.or(known.loads), ..*known };
                std::mem::replace(known, now) != now
            });
        }
        tokio::time::sleep(POLL.max(start.elapsed() * REST)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pages_share_one_poll_which_ends_with_the_last() {
        let folder = tempfile::tempdir().unwrap();
        let settings = folder.path().join("starwright.yaml");
        std::fs::write(&settings, "format: 1\n").unwrap();
        let (store, watcher, mut pages) = (Store::find(folder.path()).unwrap(), Watcher::default(), Vec::new());
        let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
        for _ in 0..200 {
            pages.push(watcher.subscribe(store.clone()).await);
        }
        assert_eq!(tasks(), 2);
        let before = pages[0].current().project;
        std::fs::write(&settings, "format: 1\nname: changed\n").unwrap();
        for mut page in pages {
            while page.next().await.unwrap().project == before {}
        }
        while tasks() > 0 {
            tokio::task::yield_now().await;
        }
    }
}
