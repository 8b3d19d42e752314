//! The pointer's ways of making a gesture: a drag, or two clicks.

use gloo_timers::callback::Interval;
use leptos::ev;
use leptos::prelude::*;
use starwright_core::design::canvas::{Dragged, Landing, Point, Rect, Spot, Viewport};
use web_sys::{Element, PointerEvent};

use super::gesture::{Aim, Click, Gesture, Hold, Pointer, position};
use super::{Designer, canvas};
use crate::state::Derived;

/// A hand that clicks moves about this far.
const SLACK: f64 = 4.0;
/// A drag that only passes the edge, as each one from the tree does, must not pan.
const EDGE_PAUSE_MS: f64 = 350.0;
const EDGE_PIXELS_PER_MS: f64 = 0.9;

fn is_on_grip(event: &PointerEvent) -> bool {
    event_target::<Element>(event).class_list().contains("grip")
}

impl Designer {
    fn begin(self, event: &PointerEvent, gesture: Gesture) {
        if let Some(frame) = canvas::frame().filter(|_| event.is_primary()) {
            self.pointer.frame.set_value(frame);
            self.pointer.gesture.set(gesture);
        }
    }

    fn to_scene(self, point: Point) -> Point {
        self.viewport.get_untracked().to_scene(point - canvas::frame().unwrap_or_default().at)
    }

    pub fn press_datastore(self, event: &PointerEvent, name: String) {
        if event.button() == 0 {
            let click = if is_on_grip(event) { Click::PickUp } else { Click::Nothing };
            self.begin(event, Gesture::Pressed { dragged: Dragged::Datastore(name), click, from: position(event) });
        }
    }

    pub(super) fn press_spot(self, event: &PointerEvent, spot: Spot) {
        if event.button() != 0 {
            return;
        }
        event.stop_propagation();
        let dragged = Dragged::of(&spot, &self.marks.chosen.read_untracked());
        let click = if event.shift_key() || event.ctrl_key() || event.meta_key() {
            Click::Toggle(spot)
        } else if is_on_grip(event) && self.pointer.dragged.read_untracked().is_none() {
            Click::PickUp
        } else {
            Click::Choose(spot)
        };
        self.begin(event, Gesture::Pressed { dragged, click, from: position(event) });
    }

    pub(super) fn press_canvas(self, event: &PointerEvent) {
        let from = position(event);
        match event.button() {
            0 if event.shift_key() => self.begin(event, Gesture::Boxing { grip: self.to_scene(from), to: from }),
            0 | 1 => self.begin(event, Gesture::Panning { from, start: self.viewport.get_untracked() }),
            _ => {}
        }
    }

    pub(super) fn pick_up(self, dragged: Dragged) {
        if let Some(frame) = canvas::frame().filter(|_| self.app.store.is_editable()) {
            self.pointer.frame.set_value(frame);
            self.pointer.aim.set(Aim::Nowhere);
            self.pointer.hold.set(Some(Hold::Firm(dragged)));
        }
    }

    pub(super) fn land(self, dragged: &Dragged, landing: &Landing) {
        self.pointer.put_down();
        self.perform(|board| board.drop(dragged, landing));
    }

    /// Whether there was a gesture to cancel.
    pub fn cancel(self) -> bool {
        let Pointer { gesture, dragged, .. } = self.pointer;
        let was_busy = gesture.get_untracked() != Gesture::Idle || dragged.read_untracked().is_some();
        if let Gesture::Panning { start, .. } = gesture.get_untracked() {
            self.viewport.set(start);
        }
        gesture.set(Gesture::Idle);
        self.pointer.put_down();
        was_busy
    }

    /// On the window, since a drag may start in the tree and end anywhere.
    pub(super) fn follow_pointer(self) {
        window_event_listener(ev::pointermove, move |event| {
            if event.is_primary() {
                self.move_to(position(&event));
            }
        });
        window_event_listener(ev::pointerup, move |event| {
            if event.is_primary() {
                self.release(position(&event));
            }
        });
        window_event_listener(ev::pointercancel, move |_| {
            self.cancel();
        });
        Effect::new(move || {
            self.site.track();
            self.pointer.put_down();
        });
        // What is held may be gone after an undo. A search only hides it.
        Effect::new(move || {
            let (scene, hold) = (self.scene.read(), self.pointer.hold.get_untracked());
            if hold.is_some_and(|hold| !scene.has(hold.dragged())) {
                self.pointer.put_down();
            }
        });
        self.pan_at_the_edge();
    }

    fn pan_at_the_edge(self) {
        let Pointer { gesture, frame, .. } = self.pointer;
        let push = move || match &*gesture.read() {
            Gesture::Dragging { to, .. } | Gesture::Boxing { to, .. } => frame.get_value().push(*to),
            _ => Point::default(),
        };
        let is_near = Derived::new(move || push() != Point::default());
        // An effect keeps what it returns until its next run, and an interval stops when it is dropped.
        Effect::new(move |_: Option<Option<Interval>>| {
            let mut since = js_sys::Date::now() + EDGE_PAUSE_MS;
            let pan = move || {
                let passed = js_sys::Date::now() - since;
                if passed > 0.0 {
                    since += passed;
                    let by = untrack(push).scaled(passed.min(50.0) * EDGE_PIXELS_PER_MS);
                    self.pan_within_reach(by, frame.get_value().size);
                }
            };
            is_near.get().then(|| Interval::new(16, pan))
        });
    }

    /// A box may be taken anywhere. For a wire there is nothing to find beyond the last card.
    fn pan_within_reach(self, by: Point, canvas: Point) {
        let (view, bounds) = (self.viewport.get_untracked(), self.scene.read_untracked().bounds().grown(60.0));
        let is_free = self.pointer.by.read_untracked().is_some();
        let (before, after) = (view.to_scene(Point::default()) - bounds.at, bounds.end() - view.to_scene(canvas));
        let limited =
            |by: f64, before, after| if is_free { by } else { by.clamp(-f64::max(after, 0.0), f64::max(before, 0.0)) };
        let by = Point::new(limited(by.x, before.x, after.x), limited(by.y, before.y, after.y));
        self.viewport.set(Viewport { offset: view.offset + by, ..view });
    }

    fn move_to(self, to: Point) {
        let Pointer { gesture, dragged, aim, .. } = self.pointer;
        match gesture.get_untracked() {
            Gesture::Idle if dragged.read_untracked().is_some() => aim.set(Aim::Pointer(to)),
            Gesture::Idle => {}
            Gesture::Pressed { from, .. } if (to - from).length() < SLACK => {}
            Gesture::Pressed { dragged, from, .. } => {
                self.pointer.put_down();
                gesture.set(Gesture::Dragging { dragged, grip: self.to_scene(from), to });
            }
            Gesture::Dragging { dragged, grip, .. } => gesture.set(Gesture::Dragging { dragged, grip, to }),
            Gesture::Boxing { grip, .. } => gesture.set(Gesture::Boxing { grip, to }),
            Gesture::Panning { from, start } => {
                self.viewport.set(Viewport { offset: start.offset + to - from, ..start })
            }
        }
    }

    fn release(self, to: Point) {
        self.move_to(to);
        let (gesture, landing) = (self.pointer.gesture.get_untracked(), untrack(|| self.landing()));
        self.pointer.gesture.set(Gesture::Idle);
        match (gesture, landing) {
            (Gesture::Pressed { dragged, click, .. }, _) => self.click(dragged, click),
            (Gesture::Panning { from, .. }, _) if (to - from).length() < SLACK => {
                match self.pointer.dragged.get_untracked() {
                    Some(held) => self.land(&held, &Landing::Canvas(self.to_scene(to))),
                    None => self.select(None),
                }
            }
            (Gesture::Boxing { grip, .. }, _) => {
                let touched = self.scene.read_untracked().within(Rect::spanning(grip, self.to_scene(to)));
                self.select_all(touched);
            }
            (Gesture::Dragging { dragged, .. }, Some(landing)) => self.land(&dragged, &landing),
            _ => {}
        }
    }

    fn click(self, dragged: Dragged, click: Click) {
        let hold = self.pointer.hold.get_untracked();
        let spot = match click {
            Click::Nothing => return,
            Click::PickUp => return self.pick_up(dragged),
            Click::Toggle(spot) => {
                self.toggle(&spot);
                self.selection.get_untracked()
            }
            Click::Choose(spot) => {
                if let Some(hold) = hold.filter(|hold| hold.lands_on(&self.scene.read_untracked(), &spot)) {
                    return self.land(hold.dragged(), &Landing::On(spot));
                }
                self.select(Some(spot.clone()));
                Some(spot)
            }
        };
        let held = spot
            .filter(|_| self.app.store.is_editable())
            .map(|spot| Dragged::of(&spot, &self.marks.chosen.read_untracked()));
        self.pointer.hold.set(held.filter(|held| matches!(held, Dragged::Columns(_))).map(Hold::Light));
    }

    fn landing(self) -> Option<Landing> {
        let Pointer { dragged, at, over, by, .. } = self.pointer;
        let (dragged, at, over, by) = (dragged.get()?, at.get(), over.get(), by.get());
        self.scene.with(|scene| match (over, &dragged) {
            (Some(spot), _) => Some(Landing::On(spot)),
            (None, Dragged::Part(_) | Dragged::Group(_)) => {
                Some(Landing::Canvas(at.and(scene.card(dragged.parts().first()?))?.rect.at + by?))
            }
            (None, Dragged::Columns(_)) if scene.hit(at?).is_some() => None,
            (None, _) => at.map(Landing::Canvas),
        })
    }
}
