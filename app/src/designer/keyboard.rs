//! The keyboard's way of making a gesture: Space picks up, the arrows carry, and Enter puts down.

use leptos::prelude::*;
use starwright_core::design::canvas::{Dragged, Landing, Part, Point, Spot, Way};
use web_sys::KeyboardEvent;

use super::gesture::Aim;
use super::{Designer, canvas};

const NUDGE: f64 = 20.0;

fn way(key: &str) -> Option<(Way, Point)> {
    Some(match key {
        "ArrowUp" => (Way::Up, Point::new(0.0, -1.0)),
        "ArrowDown" => (Way::Down, Point::new(0.0, 1.0)),
        "ArrowLeft" => (Way::Left, Point::new(-1.0, 0.0)),
        "ArrowRight" => (Way::Right, Point::new(1.0, 0.0)),
        "Home" => (Way::First, Point::default()),
        "End" => (Way::Last, Point::default()),
        _ => return None,
    })
}

impl Designer {
    /// Whether there is a canvas to carry it to.
    pub fn carry_datastore(self, name: String) -> bool {
        self.pick_up(Dragged::Datastore(name));
        self.focus(None);
        canvas::frame().is_some()
    }

    /// A key on a spot, or else on the canvas itself.
    pub(super) fn key_at(self, event: &KeyboardEvent, spot: Option<&Spot>) {
        let (key, held) = (event.key(), self.pointer.dragged.get_untracked());
        let has_control = event.ctrl_key() || event.meta_key();
        self.focus.is_by_key.set(true);
        match (key.as_str(), way(&key), held, spot) {
            (_, Some((_, by)), None, _) if has_control || event.alt_key() => self.nudge(spot, by.scaled(NUDGE)),
            (_, Some((way, _)), held, _) => self.walk(spot, way, held.as_ref(), event.shift_key()),
            _ if has_control || event.alt_key() => return,
            (" " | "Enter", _, Some(held), Some(spot)) => {
                if self.scene.read_untracked().accepts(&held, spot) {
                    self.land(&held, &Landing::On(spot.clone()));
                }
            }
            (" " | "Enter", _, Some(held), None) | ("f" | "F", _, Some(held @ Dragged::Columns(_)), _) => {
                self.land_anywhere(&held);
            }
            ("f" | "F", _, None, Some(spot @ Spot { part: Part::Source(_), column: Some(_) })) => {
                self.land_anywhere(&Dragged::of(spot, &[]));
            }
            (" ", _, None, Some(spot)) if event.shift_key() => self.toggle(spot),
            (" ", _, None, Some(spot @ Spot { part: Part::Source(_), .. })) => {
                let is_column = spot.column.is_some();
                let chosen = if is_column { self.marks.chosen.get_untracked() } else { Vec::new() };
                self.pick_up(Dragged::of(spot, &chosen));
            }
            (" ", _, None, Some(spot)) => self.select(Some(spot.clone())),
            ("Enter", _, None, Some(spot)) => self.open_editor(spot.clone()),
            ("j" | "J", _, None, _) => {
                let first = self.proposals.list.read_untracked().first().map(|proposal| proposal.join.clone());
                first.into_iter().for_each(|join| self.accept(join));
            }
            ("+" | "=", ..) => self.zoom(1.25, None),
            ("-", ..) => self.zoom(0.8, None),
            ("0", ..) => self.fit(),
            _ => return,
        }
        event.prevent_default();
    }

    pub(super) fn land_anywhere(self, dragged: &Dragged) {
        self.pointer.put_down();
        self.perform(|board| board.drop_anywhere(dragged));
    }

    fn walk(self, from: Option<&Spot>, way: Way, held: Option<&Dragged>, extends: bool) {
        let Some(to) = self.scene.read_untracked().step(from, way, held) else { return };
        let mut chosen = self.marks.chosen.get_untracked();
        if held.is_some() {
            self.pointer.aim.set(Aim::Focus(to.clone()));
        } else if extends {
            // Going back over a spot gives up the one after it.
            chosen.truncate(chosen.iter().position(|spot| *spot == to).unwrap_or(chosen.len()));
            chosen.retain(|spot| spot.column.is_some() == to.column.is_some());
            chosen.push(to.clone());
            self.select_all(chosen);
        } else {
            self.select(Some(to.clone()));
        }
        self.reveal(&to);
        self.focus(Some(to));
    }

    /// Moves the selected boxes, or pans if there are none.
    fn nudge(self, spot: Option<&Spot>, by: Point) {
        let held = spot.cloned().or_else(|| self.selection.get_untracked()).map(|spot| Spot::from(spot.part));
        let Some(held) = held else { return self.viewport.update(|view| view.offset = view.offset - by.scaled(3.0)) };
        let dragged = Dragged::of(&held, &self.marks.chosen.read_untracked());
        let corner = dragged.parts().first().and_then(|part| Some(self.scene.read_untracked().card(part)?.rect.at));
        if let Some(corner) = corner {
            self.land(&dragged, &Landing::Canvas(corner + by));
            self.reveal(&held);
        }
    }

    /// A key that no field has a use for. Whether it meant something.
    pub fn command_key(self, key: &str, has_control: bool, is_on_canvas: bool) -> bool {
        match (has_control, key) {
            _ if canvas::frame().is_none() => return false,
            (true, "c") => drop(self.copy()),
            (true, "x") if is_on_canvas => self.cut(),
            (true, "v") if untrack(|| self.takes_sql()) => return false,
            (true, "v") => self.paste(),
            (true, "a") if is_on_canvas => self.select_everything(),
            (false, "f2") => self.start_rename(),
            (false, "delete" | "backspace") if is_on_canvas => self.remove_selected(),
            _ => return false,
        }
        true
    }

    pub(super) fn cut(self) {
        if self.copy() {
            self.remove_selected();
        }
    }

    /// Esc takes one step back: out of a gesture, out of the inspector, or out of the selection.
    pub fn escape(self, is_in_inspector: bool, is_on_canvas: bool) {
        if self.cancel() {
            return;
        }
        if is_in_inspector {
            self.focus(self.selection.get_untracked());
        } else if is_on_canvas && canvas::frame().is_some() {
            self.select(None);
            self.focus(None);
        }
    }
}
