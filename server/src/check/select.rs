//! The flows that selectors name, analysed and checked.

use starwright_core::flow::{Flow, Values};
use starwright_core::order::Graph;
use starwright_core::project::Object;

use crate::engine::Engine;
use crate::error::{Error, Result};

/// Whether the selection depends on all interfaces.
pub fn is_open_ended(selectors: &[String]) -> bool {
    selectors.is_empty() || selectors.iter().any(|selector| selector.contains('+'))
}

pub fn interfaces_selected_by<'a>(engine: &'a Engine, selectors: &[String]) -> Result<Vec<&'a str>> {
    let faults =
        |selector: &String| engine.project.faults.get(&Object::Interface(selector.trim_matches('+').to_owned()));
    Graph::new(&engine.project).select(selectors).map_err(|unknown| match selectors.iter().find_map(faults) {
        Some(faults) => Error::Invalid(faults.clone()),
        None => Error::Usage(unknown),
    })
}

pub fn analysed(engine: &Engine, selectors: &[String], values: &Values) -> Result<Vec<Flow>> {
    let names = interfaces_selected_by(engine, selectors)?;
    Ok(names.into_iter().map(|name| Flow::analyse(&engine.project, name, values)).collect())
}

pub fn analysed_alone(engine: &Engine, interface: &str, values: &Values) -> Result<Flow> {
    interfaces_selected_by(engine, &[interface.to_owned()]).map(|_| Flow::analyse(&engine.project, interface, values))
}

pub fn checked(engine: &Engine, selectors: &[String], values: &Values) -> Result<Vec<Flow>> {
    let flows = analysed(engine, selectors, values)?;
    super::refuse_errors(engine, &flows, is_open_ended(selectors)).map(|()| flows)
}

/// Without those that it refreshes.
pub fn checked_alone(engine: &Engine, interface: &str, values: &Values) -> Result<Flow> {
    let flow = analysed_alone(engine, interface, values)?;
    super::refuse_errors(engine, std::slice::from_ref(&flow), false).map(|()| flow)
}

pub fn flow_of(engine: &Engine, interface: &str) -> Result<Flow> {
    if !engine.project.interfaces.contains_key(interface) {
        return Err(Error::NotFound(format!("there is no interface `{interface}`")));
    }
    Ok(Flow::analyse(&engine.project, interface, &engine.current_values()?))
}
