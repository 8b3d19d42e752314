//! Loaders that take turns, and readers beside them.

use super::*;

fn two_machines(servers: &Servers) -> [Machine; 2] {
    let first = Machine::on(servers).with_two_steps();
    first.ends(0, &["run"]);
    let second = first.another().with_two_steps();
    [first, second]
}

/// The first has written all of a step, and has seen that it still holds the lease.
fn assert_a_stalled_loader_commits_nothing(first: &Machine, second: &Machine) {
    first.deliver(3);
    let stalled = first.stall_in("a");
    assert_eq!(second.days(), [1, 1]);
    second.deliver(2);
    assert_has(&second.ends(0, &["run"]), &["Waiting: run 2 (process "]);
    assert_has(&stalled.wakes_and_ends(1), &["another loader has taken over the lake"]);
    assert_eq!(second.days(), [2, 2]);
    first.deliver(3);
    first.ends(0, &["run"]);
    assert_eq!(second.days(), [3, 3]);
}

#[test]
fn a_machine_that_stalls_neither_blocks_another_nor_commits_over_it() {
    let servers = servers();
    let [first, second] = two_machines(&servers);
    assert_a_stalled_loader_commits_nothing(&first, &second);
}

#[test]
fn nor_does_a_process_on_a_local_lake() {
    let machine = Machine::local().with_two_steps();
    machine.ends(0, &["run"]);
    assert_a_stalled_loader_commits_nothing(&machine, &machine);
}

#[test]
fn a_machine_that_dies_blocks_no_other() {
    let servers = servers();
    let [first, second] = two_machines(&servers);
    [&first, &second].iter().for_each(|machine| machine.deliver(2));
    drop(first.stall_in("b"));
    assert_eq!(second.days(), [2, 1]);
    second.ends(0, &["run"]);
    assert_eq!(first.days(), [2, 2]);
}

#[test]
fn machines_that_start_together_take_turns_and_number_their_runs_apart() {
    let servers = servers();
    let first = Machine::on(&servers).with_two_steps();
    let machines = [first.another().with_two_steps(), first];
    for day in [1, 2] {
        machines.iter().for_each(|machine| machine.deliver(day));
        let runs = machines.each_ref().map(|machine| machine.command(&["run", "--json"]).spawn().unwrap());
        let mut runs = runs.map(|run| {
            let output = run.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", said(&output));
            serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["id"].as_u64().unwrap() as usize
        });
        runs.sort();
        assert_eq!((runs, machines[0].days()), ([2 * day - 1, 2 * day], [day; 2]));
    }
    for machine in &machines {
        let at = |run| machine.ends(0, &["query", "SELECT max(n) AS n FROM dw.b", "--format", "csv", "--at", run]);
        assert_eq!([at("2"), at("4")], ["n\n1\n", "n\n2\n"]);
    }
    machines[1].ends(0, &["undo", "--yes"]);
    assert_eq!(machines[0].days(), [1, 1]);
}

#[test]
fn a_machine_undoes_another_s_run_and_needs_the_record_of_its_erasures() {
    let servers = servers();
    let first = Machine::on(&servers);
    let second = first.another();
    first.play(&format!("{PEOPLE}$ run\n--- data/c.csv\nid,email\n1,ann@example.com\n2,bo@example.com\n$ run"));
    second.play(&format!("{PEOPLE}$ undo 2 --yes\n$ runs 3\n? undo"));
    first.ends(0, &["erase", "dw.c", "--key", "id=1", "--yes"]);
    assert_has(&second.ends(1, &["run"]), &["copy that folder's files from the machine that erased them"]);
    let [from, to] = [&first, &second].map(|it| it.erasures_folder());
    assert!(Command::new("cp").arg("-r").args([from, to]).status().unwrap().success());
    second.ends(0, &["reload", "c"]);
    assert_eq!(first.query("SELECT id, email FROM dw.c WHERE k > 0 ORDER BY id"), ["1,", "2,bo@example.org"]);
}

/// Run N loads day N.
fn assert_a_reader_sees_whole_steps(machine: Machine) {
    let machine = machine.with_two_steps();
    machine.ends(0, &["run"]);
    let (reader, mut seen) = (machine.attach("READ_ONLY"), vec![1]);
    let look = "SELECT if(min(n) = max(n) AND count(*) = max(n) * 100, max(n), 0), \
        (SELECT run FROM lake._starwright.load_state WHERE target = 'dw.a') FROM lake.dw.a";
    for day in 2..=4 {
        machine.deliver(day);
        let (mut run, mut is_over) = (machine.command(&["run"]).spawn().unwrap(), false);
        while !is_over {
            is_over = run.try_wait().unwrap().is_some();
            let (found, run): (i64, i64) = reader.query_row(look, [], |row| row.try_into()).unwrap();
            assert_eq!(found, run, "the rows are not those of the load state");
            seen.push(found);
        }
        ends(0, run);
    }
    seen.dedup();
    assert_eq!(seen, [1, 2, 3, 4]);
}

#[test]
fn another_program_reads_a_local_lake_throughout() {
    assert_a_reader_sees_whole_steps(Machine::local());
}

#[test]
fn another_program_reads_a_lake_on_servers_throughout() {
    let servers = servers();
    assert_a_reader_sees_whole_steps(Machine::on(&servers));
}
