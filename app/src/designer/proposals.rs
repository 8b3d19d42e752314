//! The dashed joins that are offered for sources that have none.

use leptos::prelude::*;
use starwright_core::design::canvas::{Proposal, Rect, Scene};
use starwright_core::design::edit::Site;
use starwright_core::project::Join;

use super::Designer;
use crate::state::{App, Derived};
use crate::ui::remove_button;

#[derive(Clone, Copy)]
pub struct Proposals {
    pub list: Derived<Vec<Proposal>>,
    /// By condition.
    dismissed: RwSignal<Vec<(Site, String)>>,
}

impl Proposals {
    pub fn new(app: App, site: Derived<Site>, scene: Derived<Scene>) -> Self {
        let dismissed = RwSignal::<Vec<(Site, String)>>::default();
        let list = Derived::new(move || {
            let (site, scene, dismissed) = (site.get(), scene.read(), dismissed.read());
            let is_dismissed = |join: &Join| dismissed.contains(&(site.clone(), join.condition.clone()));
            app.store.with(|project| scene.proposals(project, &site, is_dismissed))
        });
        Self { list, dismissed }
    }
}

impl Designer {
    pub(super) fn accept(self, join: Join) {
        self.perform(|board| Ok(board.accept(join)));
    }
}

pub fn view(designer: Designer) -> AnyView {
    let Proposals { list, dismissed } = designer.proposals;
    let one = move |Proposal { join, rect: Rect { at, size }, curves }| {
        let condition = join.condition.clone();
        let (accept, dismiss) =
            (format!("Accept the proposal {condition}"), format!("Dismiss the proposal {condition}"));
        let path: String = curves.iter().map(|curve| curve.path()).collect();
        let put_away = move || {
            dismissed.write().push((designer.site.get_untracked(), condition.clone()));
            designer.focus(None);
        };
        view! {
            <div class="proposal" on:pointerdown=|event| event.stop_propagation()>
                <svg class="wires" aria-hidden="true"><path d=path /></svg>
                <div style:translate=format!("{:.0}px {:.0}px", at.x, at.y) style:width=format!("{}px", size.x) style:height=format!("{}px", size.y)>
                    <button type="button" data-edits class="accept" title=accept.clone() aria-label=accept on:click=move |_| designer.accept(join.clone())>
                        "⋈ Accept"
                    </button>
                    {remove_button(dismiss, put_away)}
                </div>
            </div>
        }
    };
    // Their wires would be left behind by a box that is moving.
    let shown =
        move || designer.pointer.cues.lifted.read().is_empty().then(|| list.get().into_iter().map(one).collect_view());
    shown.into_any()
}
