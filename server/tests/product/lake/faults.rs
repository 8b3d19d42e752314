//! A loader that is killed, and servers that stop, in the middle of a load.

use std::os::unix::process::ExitStatusExt;

use super::*;
use crate::support::is_thorough;

/// With day 1 loaded, and day 2 to load.
fn loaded(machine: Machine) -> Machine {
    let machine = machine.with_two_steps();
    machine.ends(0, &["run"]);
    machine.deliver(2);
    machine
}

#[track_caller]
fn assert_the_next_run_is_clean(machine: &Machine, day: usize) {
    machine.ends(0, &["run"]);
    assert_eq!(machine.days(), [day; 2]);
    assert_has(&machine.ends(0, &["rejects", "a"]), &[&format!("-{day}")]);
    machine.ends(0, &["verify"]);
}

fn kill_at_each_failpoint(machine: Machine, stride: usize) {
    let (machine, mut died_midway) = (loaded(machine), false);
    for (day, failpoint) in (2..).zip((1..).step_by(stride)) {
        machine.deliver(day);
        let run = machine.command(&["run"]).env("STARWRIGHT_FAILPOINT", failpoint.to_string()).output().unwrap();
        if run.status.success() {
            break;
        }
        assert_eq!(run.status.signal(), Some(9), "{}", said(&run));
        died_midway |= machine.days() == [day, day - 1];
        machine.ends(0, &["run"]);
        assert_eq!(machine.days(), [day; 2], "at failpoint {failpoint}");
    }
    assert!(died_midway, "no kill came between the two steps");
    machine.ends(0, &["verify"]);
}

#[test]
fn a_local_lake_goes_on_after_kill_9() {
    kill_at_each_failpoint(Machine::local(), if is_thorough() { 2 } else { 5 });
}

#[test]
fn a_lake_on_servers_goes_on_after_kill_9() {
    let servers = servers();
    kill_at_each_failpoint(Machine::on(&servers), 5);
}

#[test]
fn a_catalogue_that_stops_fails_the_step() {
    let servers = SERVERS.write().unwrap_or_else(PoisonError::into_inner);
    let machine = loaded(Machine::on(&servers));
    let run = machine.stall_in("a");
    servers.postgres.tell("kill");
    let [said, later] = [run.wakes_and_ends(1), machine.ends(1, &["run"])];
    servers.postgres.tell("start");
    println!("{said}\n{later}");
    assert_has(&said, &["the lake's catalogue", "connection"]);
    assert_has(&later, &["the catalogue of the lake at s3://", "Connection refused"]);
    assert_eq!(machine.days(), [1, 1]);
    assert_the_next_run_is_clean(&machine, 2);
}

#[test]
fn a_store_that_stops_fails_the_step() {
    let servers = SERVERS.write().unwrap_or_else(PoisonError::into_inner);
    let machine = loaded(Machine::on(&servers));
    // That step's files are written by then.
    let run = machine.stall_in("a");
    servers.s3.tell("kill");
    let [said, later] = [run.wakes_and_ends(1), machine.ends(1, &["run"])];
    servers.s3.tell("start");
    println!("{said}\n{later}");
    assert_has(&said, &["Could not connect to server"]);
    assert_has(&later, &["S3 at http://127.0.0.1"]);
    assert_eq!(machine.days(), [2, 1]);
    assert_the_next_run_is_clean(&machine, 2);
}
