//! A memo that effects can't miss a change of.
//!
//! With Leptos 0.8's own, an effect that reads `b` and then `a`, where `b` is made from `a`, doesn't run again if `a`
//! changes and `b` comes out the same: `a` is refreshed while `b` is checked, and looks unchanged when its turn comes.
#![expect(clippy::disallowed_types, reason = "this is the wrapper that the rule points to")]

use std::ops::Deref;

use leptos::prelude::*;

pub struct Derived<T: Send + Sync + 'static> {
    value: Memo<T>,
    /// Changes with `value`, but is refreshed only after it, so it still has news for an effect that was passed over.
    echo: Memo<()>,
}

impl<T: Send + Sync> Clone for Derived<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Derived<T> {}

impl<T: Clone + PartialEq + Send + Sync> Derived<T> {
    pub fn new(compute: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self::boxed(Box::new(compute))
    }

    /// Compiled once for each type of value, and not for each caller.
    fn boxed(compute: Box<dyn Fn() -> T + Send + Sync>) -> Self {
        let value = Memo::new(move |_| compute());
        Self { value, echo: Memo::new_with_compare(move |_| value.with(|_| ()), |_, _| true) }
    }

    pub fn read(self) -> impl Deref<Target = T> {
        self.value.track();
        self.echo.get();
        self.value.read()
    }

    pub fn read_untracked(self) -> impl Deref<Target = T> {
        self.value.read_untracked()
    }

    pub fn with<U>(self, read: impl FnOnce(&T) -> U) -> U {
        read(&self.read())
    }

    pub fn get(self) -> T {
        self.with(T::clone)
    }

    pub fn get_untracked(self) -> T {
        self.value.get_untracked()
    }

    /// A copy for when there are many readers and the inputs change far more often than the value. Readers of a memo
    /// are each woken to check it whenever an input changes. The copy wakes nobody until it differs, a moment later.
    pub fn quiet(self) -> ReadSignal<T> {
        let (copy, set) = signal(self.get_untracked());
        Effect::new(move || set.set(self.get()));
        copy
    }

    pub fn track(self) {
        self.with(|_| ());
    }
}
