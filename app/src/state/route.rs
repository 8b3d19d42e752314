//! The URL as one typed value. It is the only record of the page, tab and selection, so all survive a reload.

use leptos::ev;
use leptos::prelude::*;
use starwright_core::design::canvas::Spot;
use starwright_core::project::{DatastoreRef, Object};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, Url};

use super::commit_field;
use crate::state::{Derived, link};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Page {
    #[default]
    Home,
    Model(String),
    Datastore(DatastoreRef),
    Interface(String),
    Settings,
    Query,
    Runs,
    Run(i64),
    Plan(String),
    Strategy(String),
    Test(String),
    Trends,
    Versions,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tab {
    #[default]
    Mapping,
    Flow,
    Sql,
    Load,
    Rejects,
    Tests,
}

impl Tab {
    pub const ALL: [Self; 6] = [Self::Mapping, Self::Flow, Self::Sql, Self::Load, Self::Rejects, Self::Tests];

    pub fn label(self) -> &'static str {
        match self {
            Self::Mapping => "Mapping",
            Self::Flow => "Flow",
            Self::Sql => "SQL",
            Self::Load => "Load",
            Self::Rejects => "Rejects",
            Self::Tests => "Tests",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub page: Page,
    pub tab: Tab,
    pub dataset: usize,
    pub selection: Option<Spot>,
}

fn encoded(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

impl Page {
    /// The page on which an object is edited.
    pub fn of(object: &Object) -> Option<Self> {
        match object.clone() {
            Object::Model(name) => Some(Self::Model(name)),
            Object::Datastore(reference) => Some(Self::Datastore(reference)),
            Object::Interface(name) => Some(Self::Interface(name)),
            Object::Settings => Some(Self::Settings),
            Object::Plan(name) => Some(Self::Plan(name)),
            Object::Test(name) => Some(Self::Test(name)),
            Object::Strategy(name) => Some(Self::Strategy(name)),
            Object::Layout(_) => None,
        }
    }

    pub fn object(&self) -> Option<Object> {
        match self.clone() {
            Self::Model(name) => Some(Object::Model(name)),
            Self::Datastore(reference) => Some(Object::Datastore(reference)),
            Self::Interface(name) => Some(Object::Interface(name)),
            Self::Plan(name) => Some(Object::Plan(name)),
            Self::Strategy(name) => Some(Object::Strategy(name)),
            Self::Test(name) => Some(Object::Test(name)),
            Self::Settings => Some(Object::Settings),
            _ => None,
        }
    }

    pub fn href(&self) -> String {
        match self {
            Self::Home | Self::Unknown => "/".to_owned(),
            Self::Model(name) => format!("/models/{}", encoded(name)),
            Self::Datastore(DatastoreRef { model, name }) => format!("/models/{}/{}", encoded(model), encoded(name)),
            Self::Interface(name) => format!("/interfaces/{}", encoded(name)),
            Self::Settings => "/settings".to_owned(),
            Self::Query => "/query".to_owned(),
            Self::Runs => "/runs".to_owned(),
            Self::Run(id) => super::context::carried_by(format!("/runs/{id}")),
            Self::Plan(name) => format!("/plans/{}", encoded(name)),
            Self::Strategy(name) => format!("/strategies/{}", encoded(name)),
            Self::Test(name) => format!("/tests/{}", encoded(name)),
            Self::Trends => "/trends".to_owned(),
            Self::Versions => "/publish".to_owned(),
        }
    }

    pub(super) fn parse(path: &str) -> Option<Self> {
        let decoded = |part| js_sys::decode_uri_component(part).ok().map(String::from);
        Some(match path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>()[..] {
            [] => Self::Home,
            ["models", name] => Self::Model(decoded(name)?),
            ["models", model, name] => Self::Datastore(DatastoreRef::new(decoded(model)?, decoded(name)?)),
            ["interfaces", name] => Self::Interface(decoded(name)?),
            ["settings"] => Self::Settings,
            ["plans", name] => Self::Plan(decoded(name)?),
            ["strategies", name] => Self::Strategy(decoded(name)?),
            ["tests", name] => Self::Test(decoded(name)?),
            ["trends"] => Self::Trends,
            ["publish"] => Self::Versions,
            ["query"] => Self::Query,
            ["runs"] => Self::Runs,
            ["runs", id] => Self::Run(id.parse().ok()?),
            _ => return None,
        })
    }
}

impl Route {
    pub fn href(&self) -> String {
        let query = [
            ("tab", (self.tab != Tab::Mapping).then(|| self.tab.label().to_lowercase())),
            ("dataset", (self.dataset > 0).then(|| self.dataset.to_string())),
            ("select", self.selection.as_ref().map(|spot| spot.part.to_string())),
            ("column", self.selection.as_ref().and_then(|spot| spot.column.clone())),
        ];
        let query: Vec<_> = query.into_iter().filter_map(|(key, v)| Some(format!("{key}={}", encoded(&v?)))).collect();
        let query = format!("{}{}", if query.is_empty() { "" } else { "?" }, query.join("&"));
        match link::fragment() {
            Some(fragment) => format!("{}{query}{fragment}", location().pathname().unwrap_or_default()),
            // A run has no tab or selection.
            None if matches!(self.page, Page::Run(_)) => self.page.href(),
            None => self.page.href() + &query,
        }
    }

    fn parse(href: &str) -> Option<Self> {
        let url = Url::new_with_base(href, &location().origin().ok()?).ok()?;
        let value = |key| url.search_params().get(key);
        let is_named = |tab: &Tab| value("tab").is_some_and(|name| name.eq_ignore_ascii_case(tab.label()));
        Some(Self {
            page: Page::parse(&url.pathname()).unwrap_or(Page::Unknown),
            tab: Tab::ALL.into_iter().find(is_named).unwrap_or_default(),
            dataset: value("dataset").and_then(|number| number.parse().ok()).unwrap_or_default(),
            selection: value("select")
                .and_then(|part| Some(Spot { part: part.parse().ok()?, column: value("column") })),
        })
    }

    fn current() -> Self {
        location().href().ok().and_then(|href| Self::parse(&href)).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub struct Nav {
    pub route: RwSignal<Route>,
    pub page: Derived<Page>,
}

impl Nav {
    pub(super) fn start() -> Self {
        Self::listening(|route| route)
    }

    /// For a link, whose address names no page.
    pub(super) fn within(page: Page) -> Self {
        Self::listening(move |route| Route { page: page.clone(), ..route })
    }

    fn listening(placed: impl Fn(Route) -> Route + Clone + 'static) -> Self {
        let route = RwSignal::new(placed(Route::current()));
        let nav = Self { route, page: Derived::new(move || route.read().page.clone()) };
        let returned = placed.clone();
        window_event_listener(ev::popstate, move |_| {
            commit_field();
            route.set(returned(Route::current()));
        });
        window_event_listener(ev::click, move |event| {
            let is_plain = event.button() == 0 && !(event.ctrl_key() || event.meta_key() || event.shift_key());
            let link =
                event.target().and_then(|target| target.dyn_into::<Element>().ok()?.closest("a[href^='/']").ok()?);
            if let Some(to) = link.filter(|_| is_plain).and_then(|link| Route::parse(&link.get_attribute("href")?)) {
                event.prevent_default();
                nav.go(placed(to));
            }
        });
        nav
    }

    pub fn open(self, page: Page) {
        self.go(Route { page, ..Route::default() });
    }

    pub fn change(self, change: impl FnOnce(&mut Route)) {
        let mut route = self.route.get_untracked();
        change(&mut route);
        self.go(route);
    }

    /// The open page has a new address. Its tab and selection stay.
    pub fn moved_to(self, page: Page) {
        self.write(Route { page, ..self.route.get_untracked() }, true);
    }

    /// Only another page is a step in the history, so Back doesn't walk through every selection.
    fn go(self, to: Route) {
        // A field that is being typed in belongs to what is selected now.
        commit_field();
        let is_same_page = self.route.with_untracked(|route| route.page == to.page);
        self.write(to, is_same_page);
    }

    fn write(self, to: Route, is_same_page: bool) {
        if let Ok(history) = window().history() {
            let write = if is_same_page {
                web_sys::History::replace_state_with_url
            } else {
                web_sys::History::push_state_with_url
            };
            // A browser refuses this when it is called very often. The page is right even so.
            let _ = write(&history, &JsValue::NULL, "", Some(&to.href()));
        }
        self.route.set(to);
    }
}
