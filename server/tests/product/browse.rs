//! Members, versions and branches, through the real router.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::http::call;
use crate::support::Sandbox;

async fn ask(sandbox: &Sandbox, route: &str, mut body: Value) -> Value {
    body["datastore"] = json!("dw.t");
    let (status, reply) = call(sandbox, "POST", &format!("/api/{route}"), body).await;
    assert_eq!(status, StatusCode::OK, "{reply}");
    reply
}

fn each(reply: &Value, field: &str) -> Value {
    reply["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[tokio::test]
async fn a_member_is_found_by_any_version_and_gives_them_in_order() {
    let sandbox = Sandbox::new();
    sandbox
        .write("data/s.csv", "shop,id,name,day\n1,O'K,New,2024-05-09\n1,O'K,Old 5%,2024-05-01\n2,A,Other,2024-05-01\n");
    sandbox.write("models/src/s.yaml", "columns: {shop: INTEGER, id: VARCHAR, name: VARCHAR, day: DATE}\n");
    let target = "columns:\n  sk: {type: BIGINT, role: surrogate_key}\n  shop: {type: INTEGER, role: natural_key}\n  \
        id: {type: VARCHAR, role: natural_key}\n  name: {type: VARCHAR, on_change: add_row}\n  \
        from: {type: DATE, role: valid_from}\n  to: {type: DATE, role: valid_to}\n";
    sandbox.write("models/dw/t.yaml", target);
    sandbox.write(
        "interfaces/t.yaml",
        "target: dw.t\nsources: {s: src.s}\nmappings: {shop: s.shop, id: s.id, name: s.name}\nload: {strategy: dimension, changed_on: s.day}\n",
    );
    assert_eq!(ask(&sandbox, "members", json!({"search": ""})).await, json!({"items": [], "total": 0}));
    sandbox.run().unwrap();
    assert_eq!(each(&ask(&sandbox, "members", json!({"search": ""})).await, "versions"), json!([2, 1]));
    for search in ["%", "o'k", "OLD"] {
        let expected = json!({"items": [{"key": ["1", "O'K"], "label": "New", "versions": 2}], "total": 1});
        assert_eq!(ask(&sandbox, "members", json!({"search": search})).await, expected);
    }
    let draft = json!({"models/dw/t.yaml": format!("{target}  unloaded: VARCHAR\n")});
    assert_eq!(
        ask(&sandbox, "versions", json!({"key": ["1", "O'K"], "draft": draft})).await["rows"],
        json!([
            ["1", "1", "O'K", "Old 5%", "1900-01-01", "2024-05-09"],
            ["2", "1", "O'K", "New", "2024-05-09", "9999-12-31"]
        ])
    );
    for (route, body) in [
        ("versions", json!({"datastore": "dw.t", "key": ["1"]})),
        ("branches", json!({"datastore": "dw.t", "among": {"matches": "a"}})),
    ] {
        assert_eq!(call(&sandbox, "POST", &format!("/api/{route}"), body).await.0, StatusCode::BAD_REQUEST);
    }
}

#[tokio::test]
async fn children_come_in_pages_and_a_match_with_its_ancestors() {
    let sandbox = Sandbox::new();
    let many: String = (3..=252).rev().map(|n| format!("{n},2,leaf {n}\n")).collect();
    sandbox.write("data/s.csv", format!("id,up,name\n1,,Top\n2,1,Middle\n{many}"));
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, up: INTEGER, name: VARCHAR}\n");
    sandbox.write(
        "models/dw/t.yaml",
        "columns:\n  sk: {type: BIGINT, role: surrogate_key}\n  member: {type: INTEGER, role: natural_key}\n  parent: {type: INTEGER, role: parent}\n  label: VARCHAR\n",
    );
    sandbox.write(
        "interfaces/t.yaml",
        "target: dw.t\nsources: {s: src.s}\nmappings: {member: s.id, parent: s.up, label: s.name}\nload: {strategy: hierarchy, order: input}\n",
    );
    sandbox.run().unwrap();
    let children = |parent: Value, offset: u64| json!({"among": {"children": {"parent": parent, "offset": offset}}});
    let roots = ask(&sandbox, "branches", children(Value::Null, 0)).await;
    assert_eq!((each(&roots, "label"), each(&roots, "children")), (json!(["Top"]), json!([1])));
    let last = ask(&sandbox, "branches", children(json!("2"), 248)).await;
    assert_eq!((each(&last, "member"), &last["total"]), (json!(["4", "3"]), &json!(250)));

    let found = ask(&sandbox, "branches", json!({"among": {"matches": "LEAF 77"}})).await;
    let mut found: Vec<_> =
        found["items"].as_array().unwrap().iter().map(|it| format!("{} {}", it["member"], it["is_match"])).collect();
    found.sort();
    assert_eq!(found, ["\"1\" false", "\"2\" false", "\"77\" true"]);
    let many = ask(&sandbox, "branches", json!({"among": {"matches": "leaf"}})).await;
    assert_eq!((many["items"].as_array().unwrap().len(), &many["total"]), (52, &json!(250)));
}
