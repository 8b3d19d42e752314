//! What is being dragged or held, and where. What a drop means is `core::canvas::Board`'s to say.

use leptos::prelude::*;
use starwright_core::design::canvas::{Dragged, Part, Point, Rect, Scene, Spot, Viewport};
use web_sys::MouseEvent;

use crate::state::Derived;

/// What a pressed pointer is doing. Points are the window's, but a `grip` is the scene's, which may pan meanwhile.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Gesture {
    #[default]
    Idle,
    /// A click, unless the pointer moves on.
    Pressed {
        dragged: Dragged,
        click: Click,
        from: Point,
    },
    Dragging {
        dragged: Dragged,
        grip: Point,
        to: Point,
    },
    Panning {
        from: Point,
        start: Viewport,
    },
    Boxing {
        grip: Point,
        to: Point,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Click {
    Nothing,
    PickUp,
    Choose(Spot),
    Toggle(Spot),
}

/// A drag with no button down: between two clicks, or two keys. It lasts through gestures, such as a pan.
#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    /// After a plain click on a column, which may have been only to look at it.
    Light(Dragged),
    Firm(Dragged),
}

/// Where a firm hold would be put down.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Aim {
    #[default]
    Nowhere,
    Pointer(Point),
    Focus(Spot),
}

/// The gesture, and narrower views of it, so that a move of the pointer wakes only what follows the pointer.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub gesture: RwSignal<Gesture>,
    pub hold: RwSignal<Option<Hold>>,
    pub aim: RwSignal<Aim>,
    /// Where the canvas was in the window when the gesture began.
    pub frame: StoredValue<Rect>,
    /// What is dragged or firmly held.
    pub dragged: Derived<Option<Dragged>>,
    /// Where the pointer has that in the window.
    pub tip: Derived<Option<Point>>,
    /// The same in the scene, while it is over the canvas.
    pub at: Derived<Option<Point>>,
    /// The spot that is aimed at, if it takes what is dragged.
    pub over: Derived<Option<Spot>>,
    /// How far the boxes that follow the pointer have come.
    pub by: Derived<Option<Point>>,
    pub cues: Cues,
}

/// What every row and wire reads.
#[derive(Clone, Copy)]
pub struct Cues {
    /// A drag counts as a firm hold here.
    pub hold: ReadSignal<Option<Hold>>,
    pub over: ReadSignal<Option<Spot>>,
    /// The cards that are moving.
    pub lifted: ReadSignal<Vec<usize>>,
}

impl Hold {
    pub fn dragged(&self) -> &Dragged {
        let (Self::Light(dragged) | Self::Firm(dragged)) = self;
        dragged
    }

    pub fn lands_on(&self, scene: &Scene, spot: &Spot) -> bool {
        match self {
            Self::Light(dragged) => scene.invites(dragged, spot),
            Self::Firm(dragged) => scene.accepts(dragged, spot),
        }
    }
}

pub fn position(event: &MouseEvent) -> Point {
    Point::new(event.client_x().into(), event.client_y().into())
}

impl Pointer {
    pub fn new(scene: Derived<Scene>, viewport: RwSignal<Viewport>) -> Self {
        let (gesture, hold, aim) = (RwSignal::default(), RwSignal::new(None), RwSignal::default());
        let frame = StoredValue::new(Rect::default());
        let dragged = Derived::new(move || match (gesture.get(), hold.get()) {
            (Gesture::Dragging { dragged, .. }, _) | (_, Some(Hold::Firm(dragged))) => Some(dragged),
            _ => None,
        });
        let tip = Derived::new(move || match (&*gesture.read(), aim.get()) {
            (Gesture::Dragging { to, .. }, _) => Some(*to),
            (_, Aim::Pointer(to)) => dragged.read().is_some().then_some(to),
            _ => None,
        });
        let at = Derived::new(move || {
            let (to, frame) = (tip.get()?, frame.get_value());
            frame.contains(to).then(|| viewport.get().to_scene(to - frame.at))
        });
        let over = Derived::new(move || {
            let (dragged, scene) = (dragged.get()?, scene.read());
            let spot = match (at.get(), aim.get()) {
                (Some(at), _) => scene.hit(at)?,
                (None, Aim::Focus(spot)) => spot,
                _ => return None,
            };
            let is_whole = matches!(dragged, Dragged::Part(_));
            scene.accepts(&dragged, &spot).then(|| if is_whole { Part::Target.into() } else { spot })
        });
        let by = Derived::new(move || match &*gesture.read() {
            Gesture::Dragging { dragged, grip, to } if over.read().is_none() && !dragged.parts().is_empty() => {
                Some(viewport.get().to_scene(*to - frame.get_value().at) - *grip)
            }
            _ => None,
        });
        let lifted = Derived::new(move || {
            let dragged = dragged.get().filter(|_| by.read().is_some());
            let parts = dragged.iter().flat_map(Dragged::parts);
            parts.filter_map(|part| Some(scene.read().pin(&part.clone().into())?.card)).collect()
        });
        let carried = Derived::new(move || dragged.get().map(Hold::Firm).or_else(|| hold.get()));
        let cues = Cues { hold: carried.quiet(), over: over.quiet(), lifted: lifted.quiet() };
        Self { gesture, hold, aim, frame, dragged, tip, at, over, by, cues }
    }

    pub fn put_down(self) {
        if self.hold.read_untracked().is_some() {
            self.hold.set(None);
            self.aim.set(Aim::Nowhere);
        }
    }
}
