//! The pointer's way of dragging. What a drop means is `core::canvas::Board`'s to say.

use leptos::ev;
use leptos::prelude::*;
use starwright_core::canvas::{Dragged, Landing, Part, Point, Rect, Scene, Spot, Viewport};
use web_sys::{MouseEvent, PointerEvent};

use super::{Designer, canvas};
use crate::state::Derived;

/// A hand that clicks moves about this far.
const SLACK: f64 = 4.0;

/// Points are the window's.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Gesture {
    #[default]
    Idle,
    /// A click on `spot`, unless the pointer moves on.
    Pressed {
        dragged: Dragged,
        spot: Option<Spot>,
        from: Point,
    },
    Dragging {
        dragged: Dragged,
        from: Point,
        to: Point,
    },
    Panning {
        from: Point,
        start: Viewport,
    },
}

/// The gesture, and narrower views of it, so that a move of the pointer wakes only what follows the pointer.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub gesture: RwSignal<Gesture>,
    /// Where the canvas was in the window when the gesture began.
    frame: StoredValue<Rect>,
    pub dragged: Derived<Option<Dragged>>,
    /// The pointer in the scene, while it drags over the canvas.
    pub at: Derived<Option<Point>>,
    /// The spot under the pointer, if it takes what is dragged.
    pub over: Derived<Option<Spot>>,
    /// The card that follows the pointer, and how far it has come.
    pub moving: Derived<Option<(usize, Point)>>,
    pub cues: Cues,
}

/// What every row and wire reads.
#[derive(Clone, Copy)]
pub struct Cues {
    pub dragged: ReadSignal<Option<Dragged>>,
    pub over: ReadSignal<Option<Spot>>,
    /// The card that is moving.
    pub lifted: ReadSignal<Option<usize>>,
}

pub fn position(event: &MouseEvent) -> Point {
    Point::new(event.client_x().into(), event.client_y().into())
}

impl Pointer {
    pub fn new(scene: Derived<Scene>, viewport: RwSignal<Viewport>) -> Self {
        let (gesture, frame) = (RwSignal::default(), StoredValue::new(Rect::default()));
        let drag = move || match gesture.get() {
            Gesture::Dragging { dragged, from, to } => Some((dragged, from, to)),
            _ => None,
        };
        let dragged = Derived::new(move || drag().map(|(dragged, ..)| dragged));
        let at = Derived::new(move || {
            let ((.., to), frame) = (drag()?, frame.get_value());
            frame.contains(to).then(|| viewport.get().to_scene(to - frame.at))
        });
        let over = Derived::new(move || {
            let (at, dragged) = (at.get()?, dragged.get()?);
            scene.with(|scene| scene.hit(at).filter(|spot| scene.accepts(&dragged, spot)))
        });
        let moving = Derived::new(move || match drag()? {
            (Dragged::Part(part), from, to) if over.read().is_none() && !matches!(part, Part::Join(_)) => {
                Some((scene.read().pin(&part.into())?.card, (to - from).scaled(1.0 / viewport.get().zoom)))
            }
            _ => None,
        });
        let lifted = Derived::new(move || moving.get().map(|(card, _)| card));
        let cues = Cues { dragged: dragged.quiet(), over: over.quiet(), lifted: lifted.quiet() };
        Self { gesture, frame, dragged, at, over, moving, cues }
    }

    fn begin(self, event: &PointerEvent, gesture: Gesture) {
        if let Some(frame) = canvas::frame().filter(|_| event.is_primary()) {
            self.frame.set_value(frame);
            self.gesture.set(gesture);
        }
    }
}

impl Designer {
    pub fn press(self, event: &PointerEvent, dragged: Dragged, spot: Option<Spot>) {
        if event.button() == 0 {
            event.stop_propagation();
            self.pointer.begin(event, Gesture::Pressed { dragged, spot, from: position(event) });
        }
    }

    pub(super) fn press_canvas(self, event: &PointerEvent) {
        if event.button() < 2 {
            self.pointer.begin(event, Gesture::Panning { from: position(event), start: self.viewport.get_untracked() });
        }
    }

    pub fn cancel(self) {
        if let Gesture::Panning { start, .. } = self.pointer.gesture.get_untracked() {
            self.viewport.set(start);
        }
        self.pointer.gesture.set(Gesture::Idle);
    }

    /// On the window, since a drag may start in the tree and end anywhere.
    pub(super) fn follow_pointer(self) {
        window_event_listener(ev::pointermove, move |event| self.move_to(position(&event)));
        window_event_listener(ev::pointerup, move |event| self.release(position(&event)));
        window_event_listener(ev::pointercancel, move |_| self.cancel());
    }

    fn move_to(self, to: Point) {
        let gesture = self.pointer.gesture;
        match gesture.get_untracked() {
            Gesture::Idle => {}
            Gesture::Pressed { from, .. } if (to - from).length() < SLACK => {}
            Gesture::Pressed { dragged, from, .. } | Gesture::Dragging { dragged, from, .. } => {
                gesture.set(Gesture::Dragging { dragged, from, to });
            }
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
            (Gesture::Pressed { spot: Some(spot), .. }, _) => self.select(Some(spot)),
            (Gesture::Panning { from, .. }, _) if (to - from).length() < SLACK => self.select(None),
            (Gesture::Dragging { dragged, .. }, Some(landing)) => self.perform(|board| board.drop(&dragged, &landing)),
            _ => {}
        }
    }

    fn landing(self) -> Option<Landing> {
        let Pointer { dragged, at, over, moving, .. } = self.pointer;
        let (dragged, at, over, moving) = (dragged.get()?, at.get(), over.get(), moving.get());
        self.scene.with(|scene| match (over, dragged) {
            (Some(spot), _) => Some(Landing::On(spot)),
            (None, Dragged::Part(part)) => Some(Landing::Canvas(at.and(scene.card(&part))?.rect.at + moving?.1)),
            (None, Dragged::Column { .. }) if scene.hit(at?).is_some() => None,
            (None, _) => at.map(Landing::Canvas),
        })
    }
}
