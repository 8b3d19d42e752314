//! Changes that a step must notice, though nothing announces them.

use std::fs::{self, File};
use std::time::Duration;

use crate::support::Sandbox;

fn copying(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.map("n: INTEGER", &[("INTEGER", "s.n")]);
    sandbox.write("data/s.csv", text);
    sandbox
}

fn is_passed_over(sandbox: &Sandbox) -> bool {
    sandbox.run().unwrap().steps[0].is_passed_over
}

#[test]
fn a_file_that_is_rewritten_with_its_size_and_time_has_changed() {
    // A large file is known by when the system last saw it written, and a small one by its bytes.
    for filler in [0, 5000] {
        let text = |n: u8| format!("n,note\n{n},\n{}", format!("0,{}\n", "x".repeat(1000)).repeat(filler));
        let sandbox = copying(&text(1));
        let path = sandbox.root().join("data/s.csv");
        let written = fs::metadata(&path).unwrap().modified().unwrap();
        // One that was only just written can't be vouched for, so it may take some runs to settle.
        let settles = (0..100).any(|_| {
            std::thread::sleep(Duration::from_millis(30));
            is_passed_over(&sandbox)
        });
        assert!(settles || (filler > 0 && !cfg!(unix)));
        sandbox.write("data/s.csv", text(2));
        File::options().write(true).open(&path).unwrap().set_modified(written).unwrap();
        assert!(!is_passed_over(&sandbox));
        assert_eq!(sandbox.query("SELECT sum(c0) FROM dw.t"), ["2"]);
    }
}

#[test]
fn a_table_that_another_program_changed_is_loaded_again() {
    for closing in ["", "PRAGMA disable_checkpoint_on_shutdown"] {
        let sandbox = copying("n\n1\n");
        assert_eq!([is_passed_over(&sandbox), is_passed_over(&sandbox)], [false, true]);
        let other = duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap();
        other.execute_batch(&format!("UPDATE dw.t SET c0 = 7; {closing}")).unwrap();
        drop(other);
        assert_eq!(sandbox.query("FROM dw.t"), ["7"]);
        assert_eq!([is_passed_over(&sandbox), is_passed_over(&sandbox)], [false, true]);
        assert_eq!(sandbox.query("FROM dw.t"), ["1"]);
    }
}
