//! F2: a field over an alias or a column, to rename it where it stands.

use leptos::html::Input;
use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Rect, Spot};

use super::Designer;
use crate::ui::each;

fn name_of(spot: &Spot) -> Option<String> {
    match spot.clone() {
        Spot { column: Some(name), .. } | Spot { part: Part::Source(name), .. } => Some(name),
        _ => None,
    }
}

impl Designer {
    pub(super) fn start_rename(self) {
        match self.selection.get_untracked().filter(|spot| name_of(spot).is_some()) {
            Some(spot) => {
                self.pointer.put_down();
                self.reveal(&spot);
                self.focus.wanted.set(None);
                self.marks.renaming.set(Some(spot));
            }
            None => self.marks.said.set("Select a source or a column to rename it.".to_owned()),
        }
    }

    /// Whether it has that name now.
    pub(super) fn rename(self, spot: &Spot, new: &str) -> bool {
        name_of(spot).as_deref() == Some(new) || self.perform(|board| Ok(board.rename(spot, new)))
    }
}

pub fn field(designer: Designer) -> AnyView {
    let renaming = designer.marks.renaming;
    let field = move |spot: Spot| {
        let input = NodeRef::<Input>::new();
        Effect::new(move || drop(input.get().map(|input| input.focus().map(|()| input.select()))));
        let Rect { at, size } =
            designer.scene.with(|scene| scene.pin(&spot).map(|pin| scene.rect(pin))).unwrap_or_default();
        // Enter also makes the field lose the focus, and only the first of the two finds the spot.
        let finish = move |text: Option<String>| {
            let spot = renaming.get_untracked()?;
            renaming.set(None);
            Some(designer.rename(&spot, text?.trim()))
        };
        let key = move |event: web_sys::KeyboardEvent| {
            let text = match event.key().as_str() {
                "Enter" if !event.is_composing() => Some(event_target_value(&event)),
                "Escape" => None,
                _ => return,
            };
            event.prevent_default();
            finish(text);
            designer.focus(designer.selection.get_untracked());
        };
        let leave = move |event: web_sys::FocusEvent| {
            finish(Some(event_target_value(&event)));
            designer.focus.wanted.set(None);
        };
        view! {
            <input
                type="text"
                class="rename"
                node_ref=input
                aria-label="Rename to"
                spellcheck="false"
                value=name_of(&spot)
                style:translate=format!("{}px {}px", at.x, at.y)
                style:width=format!("{}px", size.x)
                style:height=format!("{}px", size.y)
                on:pointerdown=|event| event.stop_propagation()
                on:keydown=key
                on:blur=leave
            />
        }
        .into_any()
    };
    each(move || Vec::from_iter(renaming.get()), field)
}
