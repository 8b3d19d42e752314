//! The player of cases: it takes all of their syntax, and each kind of expectation can fail.

use std::time::Duration;

use crate::player::Player;
use crate::support::Sandbox;

fn play(script: &str) -> Result<(), String> {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "id\n1\n");
    sandbox.map("id: INTEGER", &[("INTEGER", "s.id")]);
    sandbox.player().play(script)
}

fn assert_each_fails(scripts: &[(&str, &str)]) {
    for (script, message) in scripts {
        let failure = play(script).expect_err(script);
        assert!(failure.contains(message), "{script}\n{failure}");
    }
}

#[test]
fn all_of_the_syntax_is_played() {
    let script = r##"## A comment, and a blank line.

--- data/s.csv
id
## Not a row.
7

$ TZ=Asia/Tokyo A_B=c=d run --json
=  t  inserted=1 status=succeeded error=None error=null

$ query "select c0 as \"a b\", '\$' as"' #1' from dw.t
! any
$ query "select c0 as \"a b\", '\$' as "'"#"'\ from\ dw.t
| a b,#
| 7,\$
? A B
~ A B
--- data/s.csv (removed)
$ run
! 1
"##;
    assert_eq!(play(script), Ok(()));
}

#[test]
fn an_expectation_that_is_not_met_fails() {
    assert_each_fails(&[
        ("$ nonsense", "line 1: $ nonsense\nexpected exit 0"),
        ("$ check\n! 1", "expected exit 1"),
        ("$ query 'select 1 as n'\n| n", "expected the lines\nn\n"),
        ("$ --version\n? moonwright", "expected the text"),
        ("$ --version\n~ starwright", "expected no text"),
        ("$ run --json\n= t read=1 inserted=2", "expected t inserted=2, not 1"),
        ("$ run --json\n= u inserted=1", "expected u inserted=1, not null"),
        ("$ run\n= t inserted=1", "expected a run as JSON"),
        ("--- data/none.csv (removed)\n$ check", "line 1"),
    ]);
}

#[test]
fn a_line_that_is_not_understood_fails() {
    assert_each_fails(&[
        ("$ check\n--- data < sales", "line 2: --- data < sales\n`<` is not supported"),
        ("--- ../beside.csv\n$ check", "inside the project"),
        ("check", "expected `--- `"),
        ("--- data/s.csv\nid", "no command"),
        ("$ TZ=UTC", "expected a command"),
        ("$ query 'select", "left open"),
        ("$ check\n?text", "and then a space"),
        ("$ check\n?", "after the mark"),
        ("$ check\n! one", "a number or `any`"),
        ("$ check\n! 0\n! 1", "already has"),
        ("$ run --json\n= t", "name=value"),
        ("$ run --json\n= t inserted", "name=value"),
    ]);
}

#[test]
fn a_command_that_does_not_end_is_stopped() {
    let sandbox = Sandbox::new();
    let player = Player { time_limit: Duration::from_millis(200), ..sandbox.player() };
    let failure = player.play("$ serve --port 0\n! any").unwrap_err();
    assert!(failure.contains("did not end within 200ms"), "{failure}");
}
