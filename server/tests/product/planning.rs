//! Shared members in the closure and the tree, and the outline for Oracle Planning.

use serde_json::json;

use crate::http::call;
use crate::support::{Sandbox, said, seeds};

const HEADER: &str = "member,parent,op,alias,storage\n";

fn accounts(shortcuts: bool, rows: &str) -> Sandbox {
    let sandbox = Sandbox::taking_shortcuts(shortcuts);
    sandbox.write("data/s.csv", format!("{HEADER}{rows}"));
    let (parent, op) = ("parent: {type: VARCHAR, role: parent}", "op: {type: VARCHAR, role: operator}");
    let files = [
        (
            "models/src/s",
            "columns: {member: VARCHAR, parent: VARCHAR, op: VARCHAR, alias: VARCHAR, storage: VARCHAR}".to_owned(),
        ),
        (
            "models/dw/dim_account",
            format!(
                "columns: {{id: {{type: BIGINT, role: surrogate_key}}, member: {{type: VARCHAR, role: natural_key}}, {parent}, {op}, \
                 ALIAS: VARCHAR, DATA_STORAGE: VARCHAR, leaf: {{type: BOOLEAN, role: leaf}}}}"
            ),
        ),
        (
            "models/dw/shares",
            format!(
                "columns: {{member: VARCHAR, {parent}, {op}}}\nconstraints: {{pk: {{primary_key: [member, parent]}}}}"
            ),
        ),
        (
            "interfaces/account",
            "target: dw.dim_account\nsources: {s: src.s}\nfilters: [s.storage IS DISTINCT FROM 'Shared']\n\
             mappings: {member: s.member, parent: s.parent, op: s.op, ALIAS: s.alias, DATA_STORAGE: s.storage}\n\
             load: {strategy: hierarchy, shared: dw.shares, missing: delete, max_deletes: unlimited}"
                .to_owned(),
        ),
        (
            "interfaces/shares",
            "target: dw.shares\nsources: {s: src.s}\nfilters: [s.storage = 'Shared']\n\
             mappings: {member: s.member, parent: s.parent, op: s.op}\n\
             load: {strategy: merge, missing: delete, allow_empty: true, max_deletes: unlimited}"
                .to_owned(),
        ),
    ];
    files.into_iter().for_each(|(path, text)| sandbox.write(&format!("{path}.yaml"), text));
    sandbox
}

fn outline(sandbox: &Sandbox) -> Result<String, String> {
    let output = sandbox.cli(&["export", "dw.dim_account", "out.csv", "--outline"]);
    if output.status.success() { Ok(sandbox.read("out.csv")) } else { Err(said(&output)) }
}

/// A member, its parent and its operator.
type Link = (usize, usize, &'static str);

/// Each way up from `member`, as its ancestor, distance and weight.
fn ways(links: &[Link], member: usize) -> Vec<(usize, usize, Option<i32>)> {
    let mut all = vec![(member, 0, Some(1))];
    for (_, parent, operator) in links.iter().filter(|link| link.0 == member) {
        let sign = [("+", 1), ("-", -1), ("~", 0), ("^", 0)].iter().find(|it| it.0 == *operator).map(|it| it.1);
        all.extend(ways(links, *parent).into_iter().map(|(ancestor, distance, weight)| {
            let product =
                if [weight, sign].contains(&Some(0)) { Some(0) } else { weight.zip(sign).map(|(a, b)| a * b) };
            (ancestor, distance + 1, product)
        }));
    }
    all
}

#[test]
fn the_closure_has_each_path_after_any_loads_and_an_undo() {
    for (shortcuts, seed) in [true, false].into_iter().flat_map(|is| seeds(is).take(3).map(move |seed| (is, seed))) {
        let (sandbox, mut random) = (accounts(shortcuts, ""), fastrand::Rng::with_seed(seed));
        let closure = || sandbox.query("SELECT ancestor, descendant, distance, weight FROM dw.dim_account_closure");
        let sorted = |mut rows: Vec<String>| {
            rows.sort();
            rows
        };
        let mut states = Vec::new();
        for _ in 0..3 {
            let (count, mut links, mut text) = (random.usize(5..10), Vec::new(), format!("{HEADER}m0,,,,\n"));
            for member in 1..count {
                for (index, parent) in random.choose_multiple(0..member, 1 + member % 3).into_iter().enumerate() {
                    let operator = random.choice(["+", "+", "+", "+", "+", "-", "-", "-", "~", "^", "/"]).unwrap();
                    text += &format!("m{member},m{parent},{operator},,{}\n", if index == 0 { "" } else { "Shared" });
                    links.push((member, parent, operator));
                }
            }
            sandbox.write("data/s.csv", &text);
            sandbox.run().unwrap();
            let all = Vec::from_iter((0..count).flat_map(|it| ways(&links, it).into_iter().map(move |way| (it, way))));
            let row = |(member, (ancestor, distance, weight)): &(usize, (usize, usize, Option<i32>))| {
                let is_sum = all.iter().all(|(_, way)| way.0 != *ancestor || way.2.is_some());
                let weight = weight.filter(|_| is_sum || *distance == 0).map_or("NULL".to_owned(), |it| it.to_string());
                format!("m{ancestor}|m{member}|{distance}|{weight}")
            };
            states.push(sorted(all.iter().map(row).collect()));
            assert_eq!(Some(&sorted(closure())), states.last(), "seed {seed}:\n{text}");
            let leaves = (0..count).filter(|it| links.iter().all(|link| link.1 != *it)).map(|it| format!("m{it}"));
            assert_eq!(
                sandbox.query("SELECT member FROM dw.dim_account WHERE leaf ORDER BY 1"),
                Vec::from_iter(leaves)
            );
        }
        for command in [&["verify"][..], &["undo", "--yes"]] {
            let output = sandbox.cli(command);
            assert!(output.status.success(), "{}", said(&output));
        }
        assert_eq!(sorted(closure()), states[1], "seed {seed}");
    }
}

const ROWS: &str = "Rent,Fixed,-,,Shared\nAccount,,,,\nProfit,,,\"Profit, net\",Dynamic Calc\nCosts,Profit,-,,\nRent,Costs,,,Store\n\
    Margin,Profit,^,,\nBase,Margin,%,,\nAlternate,,~,,Label Only\nFixed,Alternate,+,,\nCosts,Alternate,,,Shared\nHeads,Account,~,<none>,\n";

#[test]
fn an_outline_has_shared_members_after_their_bases() {
    let sandbox = accounts(true, ROWS);
    sandbox.run().unwrap();
    let expected = [
        "Account,Parent,Alias: Default,Data Storage,Aggregation (Plan1)",
        "Heads,Account,<none>,,~",
        "Profit,Account,\"Profit, net\",Dynamic Calc,+",
        "Costs,Profit,,,-",
        "Rent,Costs,,Store,+",
        "Margin,Profit,,,^",
        "Base,Margin,,,%",
        "Alternate,Account,,Label Only,~",
        "Fixed,Alternate,,,+",
        "Costs,Alternate,,Shared,+",
        "Rent,Fixed,,Shared,-",
    ];
    assert_eq!(Vec::from_iter(outline(&sandbox).unwrap().lines()), expected);

    // What the hierarchy's load has refused isn't written.
    sandbox.write("data/s.csv", format!("{HEADER}{ROWS}Profit,Rent,+,,Shared\n"));
    assert!(sandbox.run().unwrap_err().contains("cycle"));
    assert_eq!(Vec::from_iter(outline(&sandbox).unwrap().lines()), expected);
}

#[tokio::test]
async fn the_tree_marks_a_shared_member_and_gives_it_no_children() {
    let sandbox = accounts(true, ROWS);
    sandbox.run().unwrap();
    let branches = async |among| {
        let ask = json!({"datastore": "dw.dim_account", "among": among});
        let (_, reply) = call(&sandbox, "POST", "/api/branches", ask).await;
        let fields = ["member", "parent", "children", "is_shared", "is_match"];
        let line = |item: &serde_json::Value| fields.map(|field| item[field].to_string().replace('"', "")).join(" ");
        Vec::from_iter(reply["items"].as_array().expect("branches").iter().map(line))
    };
    assert_eq!(
        branches(json!({"children": {"parent": "Alternate", "offset": 0}})).await,
        ["Fixed Alternate 1 false false", "Costs Alternate 0 true false"]
    );
    assert_eq!(
        branches(json!({"matches": "rent"})).await,
        [
            "Alternate null 2 false false",
            "Costs Profit 1 false false",
            "Fixed Alternate 1 false false",
            "Profit null 2 false false",
            "Rent Costs 0 false true",
            "Rent Fixed 0 true true"
        ]
    );
}

#[test]
fn each_name_that_planning_refuses_is_listed_and_the_file_stays() {
    let long = "é".repeat(81);
    let refused = [
        (&format!("{long},,,,")[..], "has 81 characters, and may have 80"),
        ("\"a\"\"b\",,,,", "`a\"b` has the character \""),
        ("A/R,,,,", "`A/R` has the character /"),
        ("x[1],,,,", "`x[1]` has the character ["),
        ("\"a\tb\",,,,", "`a b` has a tab"),
        ("\"end \",,,,", "`end ` starts or ends with a space"),
        ("_own,,,,", "`_own` starts with the character _"),
        ("(net),,,,", "`(net)` starts with the character ("),
        ("Missing,,,,", "`Missing` is a reserved word"),
        ("a<b>,,,,", "`a<b>` has an HTML tag"),
        ("sales,,,,", "`sales` has the name of the member `Sales`"),
        ("ACCOUNT,,,,", "`ACCOUNT` has the name of the dimension `Account`"),
        ("Sum,,,=1+1,", "`Sum`: its Alias: Default `=1+1` starts with the character ="),
        ("Lone,,,,shared", "`Lone`: its Data Storage `shared` is for a member that has its base elsewhere"),
    ];
    let taken = format!("{},,,,\nSales,,,Sales,\nR&D (1.5) a<b,,,Sales,\n100-20,,,,\n", "é".repeat(80));
    let sandbox = accounts(true, &taken);
    sandbox.run().unwrap();
    let before = outline(&sandbox).unwrap();
    sandbox.write("data/s.csv", format!("{HEADER}{taken}{}\n", refused.map(|(row, _)| row).join("\n")));
    sandbox.run().unwrap();
    let error = outline(&sandbox).unwrap_err();
    assert!(error.contains("Oracle Planning would refuse 14 names"), "{error}");
    refused.iter().for_each(|(_, line)| assert!(error.contains(line), "{line}\n{error}"));
    assert_eq!(sandbox.read("out.csv"), before);
}

#[test]
fn too_many_paths_are_refused() {
    let level = |it: usize| format!("a{it},a{0},,,\nb{it},a{0},,,\na{it},b{0},,,Shared\nb{it},b{0},,,Shared\n", it - 1);
    let sandbox = accounts(true, &format!("a0,,,,\nb0,,,,\n{}", String::from_iter((1..90).map(level))));
    let error = sandbox.run().unwrap_err();
    assert!(error.contains("dw.dim_account can't have more than 1,000 paths from "), "{error}");
}
