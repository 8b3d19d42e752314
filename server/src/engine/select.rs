//! The flows that selectors name, analysed and checked.

use starwright_core::flow::{Flow, Values};
use starwright_core::order::Graph;
use starwright_core::project::Object;

use super::Engine;
use crate::error::{Error, Result};

/// Whether the selection depends on all interfaces.
pub fn is_open_ended(selectors: &[String]) -> bool {
    selectors.is_empty() || selectors.iter().any(|selector| selector.contains('+'))
}

impl Engine {
    pub(super) fn interfaces_selected_by(&self, selectors: &[String]) -> Result<Vec<&str>> {
        let faults =
            |selector: &String| self.project.faults.get(&Object::Interface(selector.trim_matches('+').to_owned()));
        Graph::new(&self.project).select(selectors).map_err(|unknown| match selectors.iter().find_map(faults) {
            Some(faults) => Error::Invalid(faults.clone()),
            None => Error::Usage(unknown),
        })
    }

    pub(super) fn analysed(&self, selectors: &[String], values: &Values) -> Result<Vec<Flow>> {
        let names = self.interfaces_selected_by(selectors)?;
        Ok(names.into_iter().map(|name| Flow::analyse(&self.project, name, values)).collect())
    }

    pub(super) fn analysed_alone(&self, interface: &str, values: &Values) -> Result<Flow> {
        self.interfaces_selected_by(&[interface.to_owned()]).map(|_| Flow::analyse(&self.project, interface, values))
    }

    pub(super) fn selected(&self, selectors: &[String], values: &Values) -> Result<Vec<Flow>> {
        let flows = self.analysed(selectors, values)?;
        self.refuse_errors(&flows, is_open_ended(selectors)).map(|()| flows)
    }

    /// Without those that it refreshes.
    pub(super) fn only(&self, interface: &str, values: &Values) -> Result<Flow> {
        let flow = self.analysed_alone(interface, values)?;
        self.refuse_errors(std::slice::from_ref(&flow), false).map(|()| flow)
    }
}
