//! The files that ship beside the code agree with it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sluice::base::mask;
use sluice::settings::Sources;

use crate::support::{Deployment, in_seconds};

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn read(file: impl AsRef<Path>) -> String {
    fs::read_to_string(path("").join(file)).unwrap().replace("\r\n", "\n")
}

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|entry| if entry.is_dir() { files(entry.to_str().unwrap()) } else { vec![entry] }).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    regex::Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_tool_reference_is_current() {
    assert!(
        read("docs/tools.md") == sluice::tools::reference::page(),
        "run: cargo run -- tools --markdown > docs/tools.md"
    );
}

#[test]
fn every_example_starts_a_server_once_its_expiry_is_set_and_holds_no_secret() {
    let deployment = Deployment::new(json!({}));
    for example in files("policies").into_iter().chain([path("appsettings.example.json")]) {
        let text = read(&example);
        assert_eq!(mask::credentials(&text.replace("\"Authorization\"", "")), text.replace("\"Authorization\"", ""));
        fs::write(deployment.file(), &text).unwrap();
        deployment.run(&[]).exits(if text.contains("\"Mutation\"") { 4 } else { 0 });
        fs::write(deployment.file(), text.replace("2020-01-01T00:00:00Z", &in_seconds(60))).unwrap();
        deployment.run(&[]).exits(0).omits("WARN");
    }
}

#[test]
fn the_published_schema_has_exactly_the_settings_that_are_read() {
    /// A value with every key that the schema has.
    fn filled(schema: &Value, at: &str, paths: &mut BTreeSet<String>) -> Value {
        match (schema["properties"].as_object(), &schema["additionalProperties"], &schema["items"]) {
            (Some(properties), ..) => Value::from_iter(properties.iter().map(|(key, child)| {
                paths.insert(format!("{at}{key}"));
                (key.clone(), filled(child, &format!("{at}{key}:"), paths))
            })),
            (_, each @ Value::Object(_), _) | (_, _, each @ Value::Object(_)) => {
                json!({ "0": filled(each, &format!("{at}0:"), paths) })
            }
            _ => [&schema["examples"][0], &schema["default"]]
                .into_iter()
                .find(|value| !value.is_null())
                .cloned()
                .unwrap_or("1".into()),
        }
    }
    let schema = Deployment::new(json!({})).run(&["policy", "schema"]).json();
    let mut published = BTreeSet::new();
    let section =
        filled(&schema["properties"]["Cratis"]["properties"]["Chronicle"]["properties"]["Mcp"], "", &mut published);
    let file = json!({ "Cratis:Chronicle:Mcp": section }).to_string();
    let known =
        BTreeSet::from_iter(Sources::new(None, []).unwrap().bind_leniently(Some(file.as_bytes())).unwrap().0.known);
    assert_eq!(known.symmetric_difference(&published).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_manifests_have_this_version_and_no_secret() {
    for manifest in ["server.json", "packaging/manifest.json"] {
        let manifest: Value = serde_json::from_str(&read(manifest)).unwrap();
        assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
        assert!(manifest["description"].as_str().unwrap().len() <= 100);
        let variables = manifest["packages"][0]["environmentVariables"].as_array().into_iter().flatten();
        assert!(variables.into_iter().all(|variable| variable.get("value").or(variable.get("default")).is_none()));
    }
}

#[test]
fn links_in_the_docs_lead_somewhere() {
    for page in files("docs").into_iter().chain([path("README.md")]).filter(|page| page.extension().unwrap() == "md") {
        for link in captures(r"\]\(([^):]+)\)", &read(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            assert!(target.exists(), "{link} in {}", page.display());
            let slug = |heading: &String| {
                heading
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
            };
            assert!(
                anchor.is_empty()
                    || captures(r"(?m)^#+ (.+)$", &read(&target)).iter().any(|heading| slug(heading) == anchor),
                "{link} in {}",
                page.display()
            );
        }
    }
}

#[test]
fn imports_point_down_the_list_of_modules() {
    let library = read("src/lib.rs");
    let layers: Vec<_> = library.split("\n\n").map(|group| captures(r"pub mod (\w+);", group)).collect();
    let depth = |module: &str| layers.iter().position(|layer| layer.iter().any(|name| name == module));
    for file in files("src") {
        let own =
            file.strip_prefix(path("src")).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        for used in captures(r"\bcrate::(\w+)", &read(&file)).iter().filter(|used| *used != own) {
            assert!(depth(used) > depth(own) || used == "base", "{} imports {used}", file.display());
        }
        assert!(own == "base" || !read(&file).contains("chrono::"), "{} names chrono", file.display());
    }
}
