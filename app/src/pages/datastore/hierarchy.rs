//! A hierarchy as a tree. A member's children are fetched when it is unfolded, a page at a time.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{Among, AskBranches, Branch, Found};
use starwright_core::design::browse::{Tree, TreeLine};
use starwright_core::project::DatastoreRef;
use starwright_core::words::{counted, grouped};
use web_sys::KeyboardEvent;

use super::search::{self, asked, reveal};
use crate::server;
use crate::state::{App, Derived};
use crate::ui::{button, failure, hint};

#[derive(Clone, Copy)]
struct Outline {
    app: App,
    reference: StoredValue<DatastoreRef>,
    tree: RwSignal<Tree>,
    lines: Derived<Vec<TreeLine>>,
    /// The line that the keys act on.
    active: RwSignal<usize>,
    /// Counts the fresh starts, so that a page that comes late isn't put into another tree.
    starts: StoredValue<u64>,
}

impl Outline {
    fn fetch(self, parent: Option<String>, offset: u64) {
        let (among, start) = (Among::Children { parent: parent.clone(), offset }, self.starts.get_value());
        let ask = self.app.store.drafted(AskBranches { datastore: self.reference.get_value(), among });
        spawn_local(async move {
            match server::post("branches", ask).await {
                _ if self.starts.try_get_value() != Some(start) => {}
                Ok(found) => self.tree.write().receive(parent, offset, found),
                Err(error) => self.app.notices.refuse(error),
            }
        });
    }

    fn start(self, among: Among, found: Found<Branch>) {
        *self.starts.write_value() += 1;
        if let Among::Matches(_) = among {
            self.tree.set(Tree::of_matches(found.items));
            let is_match = |line: &TreeLine| matches!(line, TreeLine::Member { branch, .. } if branch.is_match);
            let first = self.lines.read_untracked().iter().position(is_match);
            return self.go(first.unwrap_or(0));
        }
        let (mut tree, is_one_root) = (Tree::default(), found.total == 1);
        tree.receive(None, 0, found);
        self.tree.set(tree);
        self.go(0);
        if is_one_root {
            self.toggle(0);
        }
    }

    fn go(self, index: usize) {
        let index = index.min(self.lines.read_untracked().len().saturating_sub(1));
        self.active.set(index);
        request_animation_frame(move || reveal(&format!("branch-{index}")));
    }

    fn toggle(self, index: usize) {
        let line = self.lines.read_untracked().get(index).cloned();
        match line {
            Some(TreeLine::More { parent, offset, .. }) => self.fetch(parent, offset),
            Some(TreeLine::Member { branch: Branch { member, children: 1.., .. }, .. }) => {
                let is_open = self.tree.read_untracked().is_open(&member);
                let must_fetch = self.tree.write().set_open(&member, !is_open);
                if must_fetch {
                    self.fetch(Some(member), 0);
                }
            }
            _ => {}
        }
    }

    fn key(self, event: KeyboardEvent) {
        let (lines, at) = (self.lines.get_untracked(), self.active.get_untracked());
        let Some(line) = lines.get(at) else { return };
        let is_open = matches!(line, TreeLine::Member { branch, .. } if self.tree.read_untracked().is_unfolded(branch));
        match event.key().as_str() {
            "ArrowDown" => self.go(at + 1),
            "ArrowUp" => self.go(at.saturating_sub(1)),
            "Home" => self.go(0),
            "End" => self.go(usize::MAX),
            "ArrowRight" if is_open => self.go(at + 1),
            "ArrowLeft" if !is_open => {
                self.go(lines[..at].iter().rposition(|it| it.level() < line.level()).unwrap_or(at))
            }
            "ArrowRight" | "ArrowLeft" | "Enter" | " " => self.toggle(at),
            _ => return,
        }
        event.prevent_default();
        event.stop_propagation();
    }

    fn line(self, index: usize, line: TreeLine) -> impl IntoView {
        let level = line.level();
        let (is_open, is_match, content) = match line {
            TreeLine::More { count, .. } => {
                (None, false, view! { <span class="more">{format!("{} more…", grouped(count))}</span> }.into_any())
            }
            TreeLine::Member {
                branch: Branch { member, label, operator, children, is_shared, is_match, .. }, ..
            } => {
                let is_open = (children > 0).then(|| self.tree.read_untracked().is_open(&member).to_string());
                let content = view! {
                    <b>{member}</b>
                    {operator.map(|it| view! { <code title="How it goes into its parent">{it}</code> })}
                    {is_shared.then(|| view! { <small class="shared" title="It has its own place under another parent">"shared"</small> })}
                    {label.map(|it| view! { <span class="soft name">{it}</span> })}
                    {(children > 0).then(|| view! { <small title="Children">{grouped(children)}</small> })}
                };
                (is_open, is_match, content.into_any())
            }
        };
        let clicked = move |_| {
            self.active.set(index);
            self.toggle(index);
        };
        view! {
            <li role="treeitem" id=format!("branch-{index}") class:match=is_match style:padding-left=format!("{}px", level * 20 - 8)
                aria-expanded=is_open aria-selected=move || (self.active.get() == index).to_string() on:click=clicked>
                {content}
            </li>
        }
        .attr("aria-level", level)
    }
}

pub fn view(app: App, reference: DatastoreRef) -> AnyView {
    let (search, tree) = (RwSignal::new(String::new()), RwSignal::new(Tree::default()));
    let outline = Outline {
        app,
        reference: StoredValue::new(reference.clone()),
        tree,
        lines: Derived::new(move || tree.read().lines()),
        active: RwSignal::new(0),
        starts: StoredValue::new(0),
    };
    let found = asked::<_, Found<Branch>>(app, search::shape(app, reference.clone()), "branches", move || {
        let search = Some(search.get()).filter(|text| !text.is_empty());
        let among = search.map_or(Among::Children { parent: None, offset: 0 }, Among::Matches);
        Some(AskBranches { datastore: reference.clone(), among })
    });
    Effect::new(move || match found.answer.get() {
        Some(Ok((ask, found))) => untrack(|| outline.start(ask.among, found)),
        _ => tree.set(Tree::default()),
    });
    let matches = move || {
        let (AskBranches { among: Among::Matches(_), .. }, found) = found.answer.get()?.ok()? else { return None };
        let (shown, all) = (found.items.iter().filter(|it| it.is_match).count() as u64, counted(found.total, "member"));
        Some(if shown < found.total { format!("The first {shown} of {all} found") } else { format!("{all} found") })
    };
    let message = move || match found.answer.get() {
        None => Some(hint("Reading…")),
        Some(Err(error)) => Some(failure(error)),
        Some(Ok((ask, found))) => {
            (found.total == 0 && !matches!(ask.among, Among::Matches(_))).then(|| hint("No members are loaded yet."))
        }
    };
    let lines = move || {
        tree.track();
        outline.lines.get().into_iter().enumerate().map(|(index, line)| outline.line(index, line)).collect_view()
    };
    let fold_all = move || {
        tree.write().fold_all();
        outline.go(0);
    };
    view! {
        <div class="answer outline" aria-busy=move || found.is_busy.get().to_string()>
            <div class="tools">{search::field(search)}{button("Fold all", fold_all)}<span class="soft" role="status">{matches}</span></div>
            {message}
            <ul role="tree" aria-label="Members" tabindex="0" hidden=move || outline.lines.read().is_empty()
                aria-activedescendant=move || format!("branch-{}", outline.active.get()) on:keydown=move |event| outline.key(event)>
                {lines}
            </ul>
        </div>
    }
    .into_any()
}
