//! Starwright's designer. What can be decided without a browser is decided in `core`; this crate draws it.

mod designer;
mod later;
mod pages;
mod preview;
mod server;
mod shell;
mod state;
mod ui;

fn main() {
    console_error_panic_hook::set_once();
    leptos::mount::mount_to_body(shell::view);
}
